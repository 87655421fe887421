"""The small networks that make the labeller's decisions from what it has measured."""
