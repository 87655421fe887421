"""Find the camera's pose, keep it, and know when it has gone stale."""
