"""Carry out pushes and grasps as checked motions."""
