from typing import Literal, Self

from pydantic import Field

from jostle.core.errors import InputError
from jostle.core.settings import ExistingPath, Settings
from jostle.robot.hand import Fingers

Ranking = Literal["quality", "mc", "ts", "top-down"]


class GripperSettings(Settings):
    """Grasps are planned for this gripper, which by default is the Franka Hand."""

    opening: float = Field(0.08, ge=0.02, le=0.15)
    """Grasps are planned for a gripper that opens to this many metres."""
    finger_width: float = Field(0.021, ge=0.005, le=0.05)
    """Grasps are planned for fingers that are this many metres wide."""
    finger_thickness: float = Field(0.0145, ge=0.003, le=0.04)
    """Grasps are planned for fingertips this many metres thick, along the closing direction."""


class GraspSettings(Settings):
    ranking: Ranking = "quality"
    """Grasps are tried in this order. `mc` and `ts` are the paper's; `top-down` fits no shapes."""
    model: ExistingPath | None = None
    """This folder from `jostle pretrain shapes` replaces the starter shape network."""
    exposures: int = Field(4, ge=1, le=30)
    """The robot averages this many depth images before each grasp."""
    probing_force: float = Field(15.0, gt=0, le=60)
    """An approach stops at this many newtons, or at `robot.force_limit` if that is lower."""
    room_pushes: int = Field(2, ge=0, le=50)
    """An episode may have this many extra pushes, to make room when no grasp is feasible."""
    gripper: GripperSettings = GripperSettings()

    def for_cell(self, fingers: Fingers) -> Self:
        """Return the settings with the cell's gripper, unless a more cautious one was given."""
        own = GripperSettings(finger_width=fingers.width, finger_thickness=fingers.thickness)
        given = self.gripper
        if given == GripperSettings():
            return self.model_copy(update={"gripper": own})
        thinner = given.finger_thickness < own.finger_thickness
        if given.opening > own.opening or given.finger_width < own.finger_width or thinner:
            raise InputError(
                "collector.grasping.gripper: the cell's Franka Hand opens no wider, and has no "
                f"smaller fingers, than {own}"
            )
        return self
