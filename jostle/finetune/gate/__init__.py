"""The gate decides whether a candidate model is promoted."""
