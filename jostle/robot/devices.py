"""What the robot program needs of an arm, a gripper and a camera, simulated or real."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.errors import MotionError
from jostle.core.frame import Frame

_START_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class Trajectory:
    joints: Array
    """These (N, J) joint angles, in radians, are joined by straight lines."""
    times: Array
    """The arm passes them at these (N,) times, in seconds rising from 0."""
    force_limit: float
    """The arm must stop where it is at this many newtons of outside force. A greater force that is
    there at the start, which the move may be meant to relieve, stops it only by growing."""

    def check(self, joints: Array) -> None:
        """Make the last check, as the trajectory is sent to an arm that stands at these joints."""
        numbers = np.concatenate([self.joints.ravel(), self.times, [self.force_limit]])
        if not np.isfinite(numbers).all() or (np.diff(self.times) <= 0).any():
            raise MotionError("a target is not a number, or is out of order")
        if not np.abs(self.joints[0] - joints).max() < _START_ERROR:
            raise MotionError("the arm is not where its path begins")


class Arm(Protocol):
    """An arm and its gripper raise `Collision` after a reflex, `MotionError` for a motion that they
    refuse, `UserStop` while a person's stop is on, and `ArmLost` when the connection is gone."""

    def joints(self) -> Array:
        """Return the joint angles. Another thread may call this while `follow` runs."""

    def follow(self, trajectory: Trajectory) -> bool:
        """Return once the arm is at rest: True at the end, False if the force limit stopped it."""

    def stop(self) -> None:
        """Hold still. Safe at any time, and from another thread while `follow` runs."""

    def recover(self) -> None:
        """Clear a reflex, without moving. It never clears a person's stop."""


class Gripper(Protocol):
    def width(self) -> float:
        """Return the metres between the fingers."""

    def move(self, width: float) -> None: ...

    def grasp(self) -> None:
        """Close slowly, and keep squeezing."""


class Camera(Protocol):
    """A camera raises `CameraError` when it has no frame to give."""

    def capture(self) -> Frame:
        """Return a frame exposed after this call began, with its `time`, and free of distortion."""

    def exposures(self, count: int) -> list[Array]:
        """Return `count` more depth images of the still scene that the last frame showed."""

    def reconnect(self) -> None:
        """Start afresh. An earlier call may still be hanging, on another thread."""


@dataclass(frozen=True)
class Devices:
    arm: Arm
    gripper: Gripper
    camera: Camera
    table_holes: Mask | None = None
    """The camera had no depth of the bare table at these pixels, when it was calibrated."""
