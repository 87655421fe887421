"""Work out what moved between still frames, and so which pixels are one object."""
