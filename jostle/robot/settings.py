"""Where and how fast the robot may move. The table top is z = 0."""

from pydantic import Field

from jostle.core.actions import Point
from jostle.core.box import Box
from jostle.core.settings import Settings


class DeadlineSettings(Settings):
    """Seconds that a device may take to answer."""

    camera: float = Field(20.0, gt=0, le=120)
    arm: float = Field(30.0, gt=0, le=120)
    """And the gripper. A move gets twice its planned time on top."""


class RobotSettings(Settings):
    workspace: Box = Box(low=(0.28, -0.28, 0.0), high=(0.72, 0.28, 0.35))
    """The only place where the fingers may touch anything."""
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
