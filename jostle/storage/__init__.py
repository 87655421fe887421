"""A store keeps episodes, labels and models on disk."""
