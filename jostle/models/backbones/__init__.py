"""From an image to per-pixel embeddings. MSMFormer, UCN and the small Mask R-CNN share them."""
