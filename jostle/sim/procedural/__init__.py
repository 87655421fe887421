"""Synthetic training scenes. They share no object and no scene with the simulated cell."""
