"""Open a cell, monitor it, and check it before a night."""
