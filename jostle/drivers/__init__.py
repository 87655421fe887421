"""Drivers of real devices. Each loads its maker's library only when it is opened."""
