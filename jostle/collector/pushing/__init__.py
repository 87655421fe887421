"""Choose the next push."""
