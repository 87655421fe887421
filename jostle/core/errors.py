"""Errors that a user can act on. The command line prints them as one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Literal

type Cause = Literal[
    "user_stop",
    "arm_lost",
    "arm_halted",
    "camera_moved",
    "disk_full",
    "store_refused",
    "retries_spent",
]
"""Only these causes may end a run before it is done."""


class JostleError(Exception):
    """The root of every error that Jostle raises on purpose."""


class InputError(JostleError):
    """A file, folder, name or setting given by the user cannot be used."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put a file's name before the message of a check that does not know it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


class StoreError(JostleError):
    """A store is missing, damaged, in use, or from a newer release."""


class TrainingDiverged(JostleError):
    """The loss is no longer a number."""


class OutOfMemory(JostleError):
    """Training did not fit in the memory of its device."""


class CellFault(JostleError):
    """A fault of the cell ends an episode with the arm at rest. The robot may start another."""


class MotionError(CellFault):
    """A motion was refused by the checks or by the arm, or the arm did not complete it."""


class Collision(MotionError):
    """The arm hit something that it should not have touched."""


class CameraError(CellFault):
    """The camera gives no frame, or none that can be trusted."""


class SceneError(CellFault):
    """What is on the table leaves the robot nothing useful to do."""


class Halt(JostleError):
    """Nothing may be tried again: the run ends."""

    cause: ClassVar[Cause]


class UserStop(Halt):
    """The user sent a signal, or pressed the arm's own stop button."""

    cause = "user_stop"


class ArmLost(Halt):
    cause = "arm_lost"


class ArmHalted(Halt):
    """A real arm had a fault that a person should look at before it moves again."""

    cause = "arm_halted"

    @classmethod
    def after(cls, fault: object) -> ArmHalted:
        return cls(f"{fault}; look at the cell, and then start the run again")


class CameraMoved(Halt):
    cause = "camera_moved"


class DiskFull(Halt):
    cause = "disk_full"


class StoreRefused(Halt, StoreError):
    """The store or the cell is in use, or the store is of a newer release."""

    cause = "store_refused"


class RetriesSpent(Halt):
    cause = "retries_spent"
