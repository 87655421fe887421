"""`jostle audit`: a person corrects some held-out frames, and all is scored against them."""
