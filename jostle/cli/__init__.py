"""The `jostle` commands."""
