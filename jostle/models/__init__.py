"""Every network: the segmenters, the shape network, the mask propagators and RAFT."""
