"""Grasping by primitive shapes: from a scene to grasps, best first."""
