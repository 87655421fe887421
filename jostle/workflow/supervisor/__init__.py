"""Keep a run going: the watchdog, the one restart policy, and how a run ends."""
