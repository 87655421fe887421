"""Zarr groups and arrays, checked whenever they are read."""
