"""The training data, and its augmentation."""
