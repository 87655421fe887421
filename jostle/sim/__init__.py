"""PyBullet scenes, sensor noise and the simulated cell."""
