"""The segmenters and the mask propagator."""
