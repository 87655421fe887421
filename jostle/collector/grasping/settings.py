"""Settings of grasping."""

from typing import Literal

from pydantic import Field

from jostle.core.errors import InputError
from jostle.core.settings import ExistingPath, Settings

Ranking = Literal["quality", "mc", "ts", "top-down"]


class GripperSettings(Settings):
    """In metres. The defaults are the Franka Hand's."""

    opening: float = Field(0.08, ge=0.02, le=0.15)
    """The widest."""
    finger_width: float = Field(0.021, ge=0.005, le=0.05)
    finger_thickness: float = Field(0.0145, ge=0.003, le=0.04)
    """Along the closing direction, at the tip."""

    def check_is_franka_hand(self) -> None:
        """Or a cautious account of it: grasps planned for a nimbler gripper would collide."""
        hand = GripperSettings()
        thinner = self.finger_thickness < hand.finger_thickness
        if self.opening > hand.opening or self.finger_width < hand.finger_width or thinner:
            raise InputError(
                "collector.grasping.gripper: the cell's Franka Hand opens no wider, and has no "
                f"smaller fingers, than {hand}"
            )


class GraspSettings(Settings):
    ranking: Ranking = "quality"
    """`mc` and `ts` are the paper's; `top-down` uses the masks alone, and no primitives."""
    model: ExistingPath | None = None
    """A folder from `jostle pretrain shapes`, in place of the starter."""
    exposures: int = Field(4, ge=1, le=30)
    """Depth images that are averaged before each grasp."""
    probing_force: float = Field(15.0, gt=0, le=60)
    """Newtons at which an approach stops. A finger may then be in its target's shadow."""
    room_pushes: int = Field(2, ge=0, le=50)
    """The most in an episode that are made because no grasp was feasible."""
    gripper: GripperSettings = GripperSettings()
