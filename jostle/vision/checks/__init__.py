"""Find input that is plausible but wrong. `frames.check_frames` is the one way in."""
