"""Rigid transforms as 4x4 matrices. `T_a_b` maps points from frame b to frame a."""

import numpy as np
from numpy.typing import ArrayLike

from jostle.core.arrays import Array


def transform(rotation: ArrayLike, translation: ArrayLike) -> Array:
    """Build the (..., 4, 4) matrix of a (..., 3, 3) rotation followed by a translation."""
    T = np.zeros((*np.shape(rotation)[:-2], 4, 4))
    T[..., :3, :3], T[..., :3, 3], T[..., 3, 3] = rotation, translation, 1
    return T


def apply(T_a_b: Array, points_b: Array) -> Array:
    """Move points of shape (..., 3) from frame b to frame a."""
    return points_b @ T_a_b[:3, :3].T + T_a_b[:3, 3]


def look_at(eye: ArrayLike, target: ArrayLike, roll: float = 0.0) -> Array:
    """Give `T_world_camera` of an upright OpenCV camera at `eye` that faces `target`."""
    forward = np.asarray(target, float) - np.asarray(eye, float)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0.0, 0.0, 1.0))
    length = np.linalg.norm(right)
    right = right / length if length > 1e-9 else np.array([0.0, 1.0, 0.0])
    right = np.cos(roll) * right + np.sin(roll) * np.cross(forward, right)
    return transform(np.column_stack([right, np.cross(forward, right), forward]), eye)


def axes_about(axis: Array) -> Array:
    """Build a rotation whose z is this unit vector, and whose x is level."""
    level = np.array([-axis[1], axis[0], 0.0])
    length = np.linalg.norm(level)
    level = level / length if length > 1e-9 else np.array([1.0, 0.0, 0.0])
    return np.column_stack([level, np.cross(axis, level), axis])
