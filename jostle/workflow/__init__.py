"""The whole loop on Ray. No other package imports Ray."""
