"""The registry of a store's models."""
