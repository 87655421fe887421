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
"""From the middle of the closed fingertips."""


class DeadlineSettings(Settings):
    """Seconds that a device may take to answer."""

    camera: float = Field(40.0, gt=0, le=120)
    """Locking a RealSense's exposure in dim light can take 20 s at 15 frames a second."""
    arm: float = Field(30.0, gt=0, le=120)
    """And the gripper. A move gets twice its planned time on top."""


class RobotSettings(Settings):
    model: str = "panda"
    """Or `fr3`, or any other of the entry points `jostle.arm_models`."""
    fingers: Fingers = Fingers()
    table_height: float = Field(0.0, ge=-0.3, le=0.07)
    """The z of the table top: negative if the robot stands on a plate. The checks take the table
    to be endless, so a higher one would cut through the shoulder."""
    workspace: Box = Box(low=(0.28, -0.28, 0.0), high=(0.72, 0.28, 0.35))
    """The only place where the fingers may touch anything."""
    confined: bool = False
    """Whether they may not leave it at all, so that the park must lie in it."""
    keep_out: tuple[Box, ...] = Field((), max_length=50)
    """No part of the arm, and nothing that it holds, may enter these."""
    park: Point = (0.2, -0.25, 0.38)
    """Where the fingertips wait, out of the camera's view."""
    drop: Point = (0.2, -0.56, 0.1)
    """Where grasped objects are let go, over a bin."""
    free_speed: float = Field(0.4, gt=0, le=1.0)
    """Metres a second, where nothing can be touched."""
    contact_speed: float = Field(0.06, gt=0, le=0.1)
    """Metres a second, wherever the fingers may touch."""
    force_limit: float = Field(30.0, gt=0, le=60)
    """Newtons."""
    clearance: float = Field(0.004, ge=0.003, le=0.05)
    """Metres kept from everything that must not be touched."""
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
        """In the world that the robot program works in: moved so that the table top is z = 0."""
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
        """With a confining workspace's sides and top drawn in, but none of them past the park."""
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
