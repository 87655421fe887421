"""Settings of the simulated cell. Imports no PyBullet."""

from typing import Literal, Self

from pydantic import Field, model_validator

from jostle.core.actions import Point
from jostle.core.settings import ExistingPath, Settings

Fault = Literal[
    "camera_hangs",
    "camera_disconnects",
    "camera_repeats",
    "camera_dark",
    "camera_moves",
    "arm_collides",
    "arm_refuses",
    "arm_hangs",
    "arm_disconnects",
    "arm_stopped",
    "object_drops",
    "object_sticks",
]


class SimSettings(Settings):
    objects: ExistingPath | None = None
    """This folder of URDFs or meshes, in metres, replaces the generated household objects."""
    household_seed: int = Field(0, ge=0)
    """This seed picks the generated objects and table, which stay from scene to scene."""
    least_objects: int = Field(5, ge=1)
    """A pile that the simulator builds has at least this many objects."""
    most_objects: int = Field(8, le=20)
    """A pile that the simulator builds has at most this many objects."""
    table_objects: int = Field(9, ge=1, le=30)
    """A table that the robot resets itself starts with this many objects, supply included."""
    camera_position: Point = (0.87, 0.0, 0.68)
    """The simulated camera is at this point, in metres from the robot's base."""
    camera_target: Point = (0.51, 0.0, 0.0)
    """The simulated camera looks at this point, in metres from the robot's base."""
    camera_shift: Point = (0.0, 0.0, 0.0)
    """The simulated camera is off its calibration by this translation, in metres."""
    camera_turn: Point = (0.0, 0.0, 0.0)
    """The simulated camera is off its calibration by this rotation vector, in radians."""
    faults: tuple[Fault, ...] = ()
    """The simulator injects these faults at random, to rehearse a night."""
    fault_chance: float = Field(0.0004, ge=0, le=1)
    """Each fault has this chance at each move. The default strikes about one episode in 20."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.most_objects < self.least_objects:
            raise ValueError("most_objects is less than least_objects")
        if self.camera_position[2] < self.camera_target[2] + 0.1:
            raise ValueError("the camera must be at least 0.1 m above its target")
        return self
