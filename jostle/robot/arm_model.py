"""What the motion checks need to know of a make of arm."""

from typing import Protocol

from jostle.core.arrays import Array


class ArmModel(Protocol):
    """An arm model gives poses in the frame of its base, for joints of shape (..., J). Its grasp
    frame lies between the fingertips of a Franka Hand, which the checks add to it."""

    def hand_pose(self, joints: Array) -> Array:
        """Return `T_base_grasp`, of shape (..., 4, 4), by forward kinematics."""

    def joints_for(self, positions: Array, rotations: Array) -> Array:
        """Return (N, J) joints, or NaN, for N poses. A pose must always get the same joints."""

    def top_speeds(self, joints: Array) -> Array:
        """Return each joint's top speed, (..., J). It is 0 for a joint past its limit, or NaN."""

    def link_spheres(self, joints: Array) -> tuple[Array, Array]:
        """Return (..., S, 3) centres and (S,) radii that enclose the moving links, hand apart."""

    def base_spheres(self) -> tuple[Array, Array]:
        """Return centres and radii that enclose the base, so that it is not taken for an object."""
