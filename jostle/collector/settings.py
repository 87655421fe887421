"""Settings of collection."""

from typing import Literal

from pydantic import Field

from jostle.collector.grasping.settings import GraspSettings
from jostle.core.settings import Settings
from jostle.robot.settings import RobotSettings
from jostle.sim.settings import SimSettings

EPISODES_A_PROCESS = 100
"""PyBullet leaks 3 MB a scene, so the collector's process is replaced after this many."""


class CollectorSettings(Settings):
    policy: Literal["doubt", "random"] = "doubt"
    """How pushes are chosen. `random` is the baseline, and goes on when no doubt is left."""
    pushes: int = Field(12, ge=0, le=200)
    """At most. They end sooner when no doubt is left."""
    grasps: int = Field(2, ge=0, le=50)
    push_length: float = Field(0.05, ge=0.01, le=0.15)
    """Metres that the fingers go on after they meet the object."""
    zoom: bool = False
    """Whether to use the model's zoom-in stage, if it has one."""
    seed: int = Field(0, ge=0)
    """With the number of episodes in the store, it decides the next scene."""
    grasping: GraspSettings = GraspSettings()
    robot: RobotSettings = RobotSettings()
    sim: SimSettings = SimSettings()
