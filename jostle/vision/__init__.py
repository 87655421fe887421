"""Geometry, optical flow, masks and metrics on RGB-D frames."""
