"""MSMFormer (arXiv 2211.11679): mean shift on a hypersphere, learned as attention."""
