"""The rule that leaves a pose out of the trials. It shares no code with the planner.

A pose admits a grasp if two points of the true surface are at most 75 mm apart, each with its
normal within 20 degrees of the line between them, and a Franka Hand that holds them 5 mm from its
fingertips, coming from anywhere between above and level, is clear of the object and 4 mm clear of
the table. The camera, the arm's reach and other objects play no part.
"""

import numpy as np

_WIDEST, _CONE, _GAP, _ABOVE_TABLE = 0.075, np.cos(np.radians(20)), 0.0025, 0.004
_POINTS_TRIED, _SAMPLE = 1500, 0.003
# Boxes, as (low, high) corners. The origin is between the contacts; z approaches and y closes.
_FINGER = np.array(
    [[(-0.0105, 0, -0.03), (0.0105, 0.015, 0.005)], [(-0.0105, 0, -0.041), (0.0105, 0.026, -0.03)]]
)
_HAND = np.array(
    [
        [(-0.02, -0.1, -0.06), (0.02, 0.1, -0.041)],
        [(-0.03, -0.1, -0.12), (0.03, 0.1, -0.06)],
        [(-0.05, -0.05, -0.26), (0.05, 0.05, -0.12)],
    ]
)


def admits_a_grasp(points: np.ndarray, normals: np.ndarray, allowed: np.ndarray) -> bool:
    """For an object's surface over a table at z = 0. Both contacts must be `allowed` points."""
    rng = np.random.default_rng(0)
    high = allowed & (points[:, 2] > _ABOVE_TABLE)
    ends, facing = points[high], normals[high]
    for first in rng.permutation(len(ends))[:_POINTS_TRIED]:
        lines = ends[first] - ends
        closings = facing[first] - facing
        closings /= np.linalg.norm(closings, axis=1, keepdims=True) + 1e-12
        widths = (lines * closings).sum(axis=1)
        # The points are samples, so each stands for the few millimetres around it.
        aside = np.linalg.norm(lines - widths[:, None] * closings, axis=1)
        opposite = (closings @ facing[first] > _CONE) & (aside < _SAMPLE) & (widths > 0)
        for second in rng.permutation(np.flatnonzero(opposite & (widths <= _WIDEST)))[:2]:
            middle = (ends[first] + ends[second]) / 2
            if _hand_fits(points - middle, middle[2], closings[second], widths[second]):
                return True
    return False


def _hand_fits(points: np.ndarray, height: float, closing: np.ndarray, width: float) -> bool:
    fingers = _FINGER + np.array([0, width / 2 + _GAP, 0])
    boxes = np.concatenate([fingers, np.sort(fingers * (1, -1, 1), axis=1), _HAND])
    level = np.cross(closing, (0, 0, 1.0))
    level /= np.linalg.norm(level) + 1e-12
    for lean in np.radians([0, -20, 20, -40, 40, -55, 55, -70, 70, -90, 90]):
        approach = np.cos(lean) * np.cross(closing, level) + np.sin(lean) * level
        axes = np.column_stack([np.cross(closing, approach), closing, approach])
        if height + (boxes * axes[2]).min(axis=1).sum(axis=1).min() < _ABOVE_TABLE:
            continue
        local = points @ axes
        if not any(((local > low) & (local < top)).all(axis=1).any() for low, top in boxes):
            return True
    return False
