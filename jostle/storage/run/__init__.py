"""A run's state in its store: orders, the journal and quarantined episodes."""
