"""The Panda's shape, as spheres that enclose it."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from jostle.core.arrays import Array
from jostle.robot.kinematics import link_poses

_GRASP_FRAME = 7
_ARM_RADIUS = 0.085

# (index in `link_poses`, x, y, z) in that link's frame.
_ARM = np.array(
    [
        *[
            (0, 0, y, z)
            for y, z in ((0, -0.17), (-0.01, -0.12), (-0.03, -0.06), (-0.07, 0), (0, 0))
        ],
        *[(1, 0, y, z) for y, z in ((0, 0.07), (-0.06, 0.035), (-0.12, 0.01), (-0.17, 0))],
        *[(2, *p) for p in ((0, 0, -0.08), (0.04, 0.02, -0.03), (0.08, 0.06, 0), (0.08, 0, 0))],
        *[(3, *p) for p in ((0, 0, 0.06), (-0.04, 0.04, 0.025), (-0.08, 0.09, 0))],
        *[(4, 0, y, z) for y, z in ((0, -0.23), (0.02, -0.17), (0.04, -0.11), (0.06, -0.05))],
        (4, 0, 0.07, 0),
        *[(5, *p) for p in ((0, 0, 0), (0.045, 0.01, 0), (0.088, 0.025, 0), (0.088, -0.01, 0))],
    ]
)
# (z, radius, half the row's length) in the grasp frame. The last row holds link 7.
_PALM_ROWS = (
    (-0.062, 0.022, 0.088),
    (-0.08, 0.03, 0.08),
    (-0.105, 0.036, 0.075),
    (-0.135, 0.05, 0.06),
)
_BASE = np.array([(x, y, 0.07) for x in (-0.11, -0.04, 0.02) for y in (-0.04, 0.04)])


@dataclass(frozen=True, eq=False)
class Spheres:
    centres: Array
    """(..., S, 3)."""
    radii: Array
    """(S,)."""
    fingers: Array
    """(S,) bool."""


@lru_cache(maxsize=64)
def hand_spheres(opening: float) -> Spheres:
    """The hand and fingers in the grasp frame: z along the approach, y along the closing."""
    fingers = [
        (0, side * (opening / 2 + out), z, radius)
        for side in (-1, 1)
        for out, z, radius in (
            (0.007, -0.001, 0.011),
            (0.009, -0.013, 0.014),
            (0.013, -0.03, 0.017),
        )
    ]
    palm = [
        (0, y, z, radius) for z, radius, reach in _PALM_ROWS for y in np.linspace(-reach, reach, 13)
    ]
    # Smaller spheres hug the palm's face, since each millimetre there is one of a grasp's depth.
    face = [(x, y, -0.05, 0.014) for x in (-0.007, 0.007) for y in np.linspace(-0.088, 0.088, 17)]
    spheres = np.array(fingers + palm + face)
    return Spheres(spheres[:, :3], spheres[:, 3], np.arange(len(spheres)) < len(fingers))


def placed_hands(positions: Array, rotations: Array, openings: Array) -> Spheres:
    """The hand at each of N poses of the grasp frame, in the world frame."""
    closed, wide = hand_spheres(0.0), hand_spheres(1.0)
    local = closed.centres + openings[:, None, None] * (wide.centres - closed.centres)
    return replace(closed, centres=local @ rotations.mT + positions[:, None])


def moving_spheres(joints: Array, opening: float) -> Spheres:
    """Everything but the base, in the world frame, for joints of shape (..., 7)."""
    hand = hand_spheres(opening)
    links = np.concatenate([_ARM[:, 0].astype(int), np.full(len(hand.radii), _GRASP_FRAME)])
    poses = link_poses(joints)[..., links, :3, :]
    local = np.concatenate([_ARM[:, 1:], hand.centres])
    return Spheres(
        np.einsum("...sij,sj->...si", poses[..., :3], local) + poses[..., 3],
        np.concatenate([np.full(len(_ARM), _ARM_RADIUS), hand.radii]),
        np.concatenate([np.zeros(len(_ARM), bool), hand.fingers]),
    )


def on_robot(points: Array, joints: Array, opening: float) -> Array:
    """Which of (N, 3) world points lie on the robot itself, base included."""
    spheres = moving_spheres(joints, opening)
    centres = np.concatenate([spheres.centres, _BASE])
    radii = np.concatenate([spheres.radii, np.full(len(_BASE), 0.105)]) + 0.01
    near = np.ones(len(points), bool)
    for axis in range(3):
        near &= points[:, axis] < (centres[:, axis] + radii).max()
        near &= points[:, axis] > (centres[:, axis] - radii).min()
    for some in np.array_split(np.flatnonzero(near), 1 + near.sum() // 4000):
        near[some] = (cdist(points[some], centres, "sqeuclidean") < radii**2).any(axis=1)
    return near
