"""Episodes, labels and models on disk; import and export."""
