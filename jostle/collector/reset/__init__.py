"""Rebuild the pile between episodes."""
