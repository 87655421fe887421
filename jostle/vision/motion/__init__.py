"""What moved how between still frames, and so which pixels are one object."""
