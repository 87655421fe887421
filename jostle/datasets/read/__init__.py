"""Read frames folders, recordings and other people's data sets, and import them."""
