"""XMem (ECCV 2022): masks propagated through a video by three memories."""
