"""Start or join a Ray cluster, and place training on it."""
