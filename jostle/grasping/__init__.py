"""Plan grasps by primitive shapes: from a scene to grasps, best first."""
