"""Primitive shapes: their geometry, their published sizes, and fitting them to depth."""
