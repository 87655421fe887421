"""A ray tracer for training scenes, with soft shadows, gloss, metal and glass."""
