"""One robot: a make of arm, with its fingers, standing at its height over the table."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from jostle.core.arrays import Array
from jostle.robot.arm_model import ArmModel
from jostle.robot.hand import Fingers, Spheres, hand_spheres

_SKIN, _CABLES, _ABOVE_OBJECTS = 0.01, 0.03, 0.35


@dataclass(frozen=True)
class Body:
    """A body's world has the table top at z = 0, and its joints have the shape (..., J)."""

    model: ArmModel
    fingers: Fingers
    base_height: float

    def pose(self, joints: Array) -> Array:
        """Return `T_world_grasp`, of shape (..., 4, 4)."""
        T = np.array(self.model.hand_pose(joints))
        T[..., :3, 3] += self.fingers.extra_length * T[..., :3, 2] + self._base
        return T

    def tips(self, joints: Array) -> Array:
        """Return the (..., 3) point midway between the fingertips."""
        return self.pose(joints)[..., :3, 3]

    def inverse_kinematics(self, positions: Array, rotations: Array) -> Array:
        """Return (N, J) joints for N poses of the grasp frame, or NaN for a pose out of reach."""
        own = positions - self.fingers.extra_length * rotations[..., 2] - self._base
        return self.model.joints_for(own, rotations)

    def within_limits(self, joints: Array) -> Array:
        """Return which postures have every joint within its limits. One with NaN has not."""
        return (self.model.top_speeds(joints) > 0).all(axis=-1)

    def reaches(self, positions: Array, rotations: Array) -> Array:
        """Return which of N poses of the grasp frame have joints within their limits."""
        return self.within_limits(self.inverse_kinematics(positions, rotations))

    def hand(self, opening: float) -> Spheres:
        """Return the hand's spheres in the grasp frame."""
        return hand_spheres(opening, self.fingers)

    def hands(self, positions: Array, rotations: Array, openings: Array) -> Spheres:
        """Return the hand's spheres at each of N poses of the grasp frame."""
        closed, wide = self.hand(0.0), self.hand(1.0)
        local = closed.centres + openings[:, None, None] * (wide.centres - closed.centres)
        return replace(closed, centres=local @ rotations.mT + positions[:, None])

    def spheres(self, joints: Array, opening: float) -> Spheres:
        """Return spheres that enclose every moving part, in the world."""
        centres, radii = self.model.link_spheres(joints)
        hand = self.hand(opening).moved(self.pose(joints))
        return Spheres(
            np.concatenate([centres + self._base, hand.centres], axis=-2),
            np.concatenate([radii, hand.radii]),
            np.concatenate([np.zeros(len(radii), bool), hand.fingers]),
        )

    def meets(self, joints: Array, load: Spheres) -> bool:
        """Return whether a load, placed for each of N postures, meets a link or the base in any."""
        for centres, radii in (self.model.link_spheres(joints), self.model.base_spheres()):
            offsets = load.centres[..., None, :] - (centres + self._base)[..., None, :, :]
            if (np.linalg.norm(offsets, axis=-1) < load.radii[:, None] + radii).any():
                return True
        return False

    def with_base(self, joints: Array, opening: float) -> Spheres:
        """Return spheres that enclose every moving part and the base, for one posture."""
        spheres, (still, sizes) = self.spheres(joints, opening), self.model.base_spheres()
        return Spheres(
            np.concatenate([spheres.centres, still + self._base]),
            np.concatenate([spheres.radii, sizes]),
            np.r_[spheres.fingers, np.zeros(len(sizes), bool)],
        )

    def outline(self, joints: Array, opening: float) -> Spheres:
        """Return spheres around all that may be seen of the robot, base and cables included."""
        spheres = self.with_base(joints, opening)
        cables = _CABLES * (spheres.centres[:, 2] > _ABOVE_OBJECTS)
        return replace(spheres, radii=spheres.radii + _SKIN + cables)

    def covers(self, points: Array, joints: Array, opening: float) -> Array:
        """Return which of (N, 3) points lie on the robot itself, base included."""
        outline = self.outline(joints, opening)
        centres, radii = outline.centres, outline.radii
        near = np.ones(len(points), bool)
        for axis in range(3):
            near &= points[:, axis] < (centres[:, axis] + radii).max()
            near &= points[:, axis] > (centres[:, axis] - radii).min()
        for some in np.array_split(np.flatnonzero(near), 1 + near.sum() // 4000):
            near[some] = (cdist(points[some], centres, "sqeuclidean") < radii**2).any(axis=1)
        return near

    @property
    def _base(self) -> Array:
        return np.array([0, 0, self.base_height])
