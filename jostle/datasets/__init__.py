"""Data outside a store: other people's formats, and exports."""
