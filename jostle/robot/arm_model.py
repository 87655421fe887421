"""What the motion checks need to know of a make of arm."""

from typing import Protocol

from jostle.core.arrays import Array


class ArmModel(Protocol):
    """Poses are in the frame of its base, and joints of shape (..., J). Its grasp frame lies
    between the fingertips of a Franka Hand, which the checks add to it."""

    def hand_pose(self, joints: Array) -> Array:
        """(..., 4, 4): `T_base_grasp`."""

    def joints_for(self, positions: Array, rotations: Array) -> Array:
        """(N, J) for (N, 3) and (N, 3, 3), or NaN. A pose always gets the same joints."""

    def top_speeds(self, joints: Array) -> Array:
        """(..., J). It is 0 for a joint that is past its limit, or NaN."""

    def link_spheres(self, joints: Array) -> tuple[Array, Array]:
        """(..., S, 3) centres and (S,) radii that enclose all that moves, but for the hand."""

    def base_spheres(self) -> tuple[Array, Array]:
        """Likewise for what does not move, so that it is not taken for an object."""
