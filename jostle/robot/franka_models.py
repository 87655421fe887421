"""The Panda and the FR3. They have the same lengths, and differ in their joints' limits."""

import numpy as np

from jostle.core.arrays import Array
from jostle.robot import kinematics
from jostle.robot.arm_model import ArmModel

# (index in `link_poses`, x, y, z) in that link's frame.
_ARM = np.array(
    [
        *[(0, 0, y, z) for y, z in ((0, -0.17), (-0.01, -0.12), (-0.03, -0.06), (-0.07, 0))],
        (0, 0, 0, 0),
        *[(1, 0, y, z) for y, z in ((0, 0.07), (-0.06, 0.035), (-0.12, 0.01), (-0.17, 0))],
        *[(2, *p) for p in ((0, 0, -0.08), (0.04, 0.02, -0.03), (0.08, 0.06, 0), (0.08, 0, 0))],
        *[(3, *p) for p in ((0, 0, 0.06), (-0.04, 0.04, 0.025), (-0.08, 0.09, 0))],
        *[(4, 0, y, z) for y, z in ((0, -0.23), (0.02, -0.17), (0.04, -0.11), (0.06, -0.05))],
        (4, 0, 0.07, 0),
        *[(5, *p) for p in ((0, 0, 0), (0.045, 0.01, 0), (0.088, 0.025, 0), (0.088, -0.01, 0))],
    ]
)
_BASE = np.array([(x, y, 0.07) for x in (-0.11, -0.04, 0.02) for y in (-0.04, 0.04)])
_ARM_RADIUS, _BASE_RADIUS = 0.085, 0.105


class _Franka(ArmModel):
    lower: Array
    upper: Array

    def hand_pose(self, joints: Array) -> Array:
        return kinematics.link_poses(joints)[..., -1, :, :]

    def joints_for(self, positions: Array, rotations: Array) -> Array:
        return kinematics.inverse_kinematics(positions, rotations)

    def link_spheres(self, joints: Array) -> tuple[Array, Array]:
        poses = kinematics.link_poses(joints)[..., _ARM[:, 0].astype(int), :3, :]
        centres = np.einsum("...sij,sj->...si", poses[..., :3], _ARM[:, 1:]) + poses[..., 3]
        return centres, np.full(len(_ARM), _ARM_RADIUS)

    def base_spheres(self) -> tuple[Array, Array]:
        return _BASE, np.full(len(_BASE), _BASE_RADIUS)


class _Panda(_Franka):
    lower = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
    upper = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])

    def top_speeds(self, joints: Array) -> Array:
        inside = (joints >= self.lower) & (joints <= self.upper)
        return np.where(inside, [2.175] * 4 + [2.61] * 3, 0)


class _FR3(_Franka):
    lower = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
    upper = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])

    def top_speeds(self, joints: Array) -> Array:
        """Return speeds from which each joint can brake before a limit, by libfranka's numbers."""
        room = np.nan_to_num(np.minimum(joints - self.lower, self.upper - joints)).clip(0)
        speeds = np.sqrt(room * (12, 5.17, 7, 8, 34, 11, 34)) - (0.3, 0.2, 0.2, 0.3, *[0.35] * 3)
        return np.where(room > 0.03, np.minimum(speeds, [2.62] * 4 + [5.26, 4.18, 5.26]), 0)


PANDA, FR3 = _Panda(), _FR3()
