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
    """A folder of URDFs or meshes, in metres. Without one, a household set is generated."""
    household_seed: int = Field(0, ge=0)
    """Which generated set. It stays the same from scene to scene, as a lab's objects do."""
    least_objects: int = Field(5, ge=1)
    most_objects: int = Field(8, le=20)
    """In a respawned pile."""
    table_objects: int = Field(9, ge=1, le=30)
    """On a table that the robot resets itself, supply included."""
    camera_position: Point = (0.87, 0.0, 0.68)
    camera_target: Point = (0.51, 0.0, 0.0)
    camera_shift: Point = (0.0, 0.0, 0.0)
    camera_turn: Point = (0.0, 0.0, 0.0)
    """How the camera is off its calibration: in metres, and as a rotation vector about itself."""
    faults: tuple[Fault, ...] = ()
    """To rehearse a night."""
    fault_chance: float = Field(0.0004, ge=0, le=1)
    """For each of them, at each move of the arm. By default about one in twenty episodes."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.most_objects < self.least_objects:
            raise ValueError("most_objects is less than least_objects")
        if self.camera_position[2] < self.camera_target[2] + 0.1:
            raise ValueError("the camera must be at least 0.1 m above its target")
        return self
