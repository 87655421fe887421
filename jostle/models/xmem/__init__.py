"""XMem (ECCV 2022): masks carried through a video by three memories."""
