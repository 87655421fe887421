"""Jostle: a robot pushes the objects on its table and teaches itself to see them."""
