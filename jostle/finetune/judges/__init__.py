"""Fit the small models that make the labeller's decisions."""
