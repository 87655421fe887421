"""Procedural robot cells as labs have them: tables, totes and shelves, in cluttered rooms."""
