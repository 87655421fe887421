"""The robot's make, and where and how fast it may move. Places are in the frame of its base."""

from typing import Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from jostle.core.actions import Point
from jostle.core.box import Box, raised
from jostle.core.plugins import plugin
from jostle.core.settings import Settings
from jostle.robot.body import Body
from jostle.robot.hand import Fingers

_FINGERS_REACH = 0.04
"""The closed fingers reach this many metres from the middle of their tips."""


class DeadlineSettings(Settings):
    camera: float = Field(40.0, gt=0, le=120)
    """The camera gets this many seconds to answer. Locking exposure in dim light can take 20."""
    arm: float = Field(30.0, gt=0, le=120)
    """The arm and gripper get this many seconds to answer, plus twice a move's planned time."""


class RobotSettings(Settings):
    model: str = "panda"
    """The arm is a `panda`, an `fr3`, or another of the entry points `jostle.arm_models`."""
    fingers: Fingers = Fingers()
    table_height: float = Field(0.0, ge=-0.3, le=0.07)
    """The table top is at this z, in metres: negative if the robot stands on a plate. The checks
    take the table to be endless, so one above the limit would cut through the shoulder."""
    workspace: Box = Box(low=(0.28, -0.28, 0.0), high=(0.72, 0.28, 0.35))
    """The fingers may touch things only inside this box, which reaches down to the table."""
    confined: bool = False
    """If true, the fingers never leave the workspace, so `park` must lie inside it."""
    keep_out: tuple[Box, ...] = Field((), max_length=50)
    """No part of the arm, and nothing that it holds, may enter these boxes."""
    park: Point = (0.2, -0.25, 0.38)
    """The fingertips wait at this point, out of the camera's view."""
    drop: Point = (0.2, -0.56, 0.1)
    """Grasped objects are let go at this point, over a bin, unless `reset.by` is `robot`."""
    free_speed: float = Field(0.4, gt=0, le=1.0)
    """The hand moves at this many metres a second where it can touch nothing."""
    contact_speed: float = Field(0.06, gt=0, le=0.1)
    """The hand moves at this many metres a second wherever the fingers may touch something."""
    force_limit: float = Field(30.0, gt=0, le=60)
    """A move stops when it meets this many newtons."""
    clearance: float = Field(0.004, ge=0.003, le=0.05)
    """The arm keeps this many metres from everything that it must not touch."""
    deadlines: DeadlineSettings = DeadlineSettings()
    _base_height: float = 0.0

    @field_validator("model")
    @classmethod
    def _installed(cls, name: str) -> str:
        plugin("jostle.arm_models", name, "it")
        return name.casefold()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        box = self.workspace
        if not box.low[2] - 0.008 <= self.table_height < box.high[2]:
            raise ValueError("the workspace must reach from table_height upwards")
        if self.confined and not box.contains(self.park, -_FINGERS_REACH):
            raise ValueError(f"park must lie {_FINGERS_REACH} m inside the workspace")
        if any(box.contains(self.park, _FINGERS_REACH) for box in self.keep_out):
            raise ValueError("park lies in a box of keep_out")
        return self

    def over_table(self) -> Self:
        """Return the settings in the robot program's world, where the table top is z = 0."""
        if not (rise := -self.table_height):
            return self
        places = {
            "table_height": 0.0,
            "workspace": self.workspace.raised(rise),
            "keep_out": tuple(box.raised(rise) for box in self.keep_out),
            "park": raised(self.park, rise),
            "drop": raised(self.drop, rise),
        }
        moved = self.model_copy(update=places)
        moved._base_height = rise
        return moved

    def with_margin(self, margin: float) -> Self:
        """Return the settings with a confining workspace drawn in, but never past the park."""
        if not self.confined:
            return self
        hand = self.body.hand(0.0)
        reach = (np.linalg.norm(hand.centres, axis=1) + hand.radii)[hand.fingers].max()
        spare = np.abs(np.subtract([self.workspace.low, self.workspace.high], self.park))
        up, down = np.clip(spare - reach, 0, margin)
        low, high = self.workspace.low + up * (1, 1, 0), self.workspace.high - down
        return self.model_copy(update={"workspace": Box(low=tuple(low), high=tuple(high))})

    @property
    def body(self) -> Body:
        assert self.table_height == 0, "the checks need the settings from `over_table`"
        return Body(plugin("jostle.arm_models", self.model, "it"), self.fingers, self._base_height)
