"""Device protocols, kinematics and motion checks."""
