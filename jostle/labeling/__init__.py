"""Instance labels from the frames of an episode."""
