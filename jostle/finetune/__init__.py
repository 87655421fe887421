"""Training, its data, and the promotion gate."""
