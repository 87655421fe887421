"""Each network's training loss. Pixels marked `IGNORE` have no effect on any of them."""
