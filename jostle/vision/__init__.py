"""Geometry, motion and measures on RGB-D frames."""
