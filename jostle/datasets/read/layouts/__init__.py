"""Where each layout of recorded frames keeps its files, and what they mean."""
