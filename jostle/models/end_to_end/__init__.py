"""The `small` segmenters: each is one graph from a frame to its labels, and fits no plane."""
