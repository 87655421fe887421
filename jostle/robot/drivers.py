"""A real device is a settings class that can open it, found by its `type` among entry points."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from jostle.core.plugins import plugin
from jostle.core.settings import Settings
from jostle.robot.devices import Arm, Camera, Gripper
from jostle.robot.settings import RobotSettings


class Driver(Settings):
    type: str
    """The driver has this name among the entry points `jostle.arms` or `jostle.cameras`."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name tells this device from others of its type: an address, or a serial number."""


class ArmDriver(Driver):
    @abstractmethod
    def open(self, robot: RobotSettings) -> AbstractContextManager[tuple[Arm, Gripper]]:
        """Open the arm. Entering moves nothing and clears nothing, and leaving stops the arm."""


class CameraDriver(Driver):
    @abstractmethod
    def open(self) -> AbstractContextManager[Camera]:
        """Open the camera. Its frames need no pose, which comes from `jostle calibrate`."""


def _by_type(group: str) -> BeforeValidator:
    def chosen(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return plugin(group, str(given.get("type")), "type").model_validate(given)

    return BeforeValidator(chosen)


AnyArm = Annotated[SerializeAsAny[ArmDriver], _by_type("jostle.arms")]
AnyCamera = Annotated[SerializeAsAny[CameraDriver], _by_type("jostle.cameras")]
