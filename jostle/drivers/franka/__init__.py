"""A Franka arm and its hand, through franky-control."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from pydantic import Field

from jostle.core.errors import InputError
from jostle.robot.devices import Arm, Gripper
from jostle.robot.drivers import ArmDriver
from jostle.robot.settings import RobotSettings


class Franka(ArmDriver):
    address: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]{0,252}$")
    """The control box has this IP address or host name."""
    realtime: bool = True
    """If true, the driver insists on a real-time kernel. Without one, late packets stop the arm."""
    grip_force: float = Field(40, ge=30, le=70)
    """The fingers grasp with this many newtons. The Franka Hand has no force under 30."""

    @property
    def name(self) -> str:
        return self.address

    @contextmanager
    def open(self, robot: RobotSettings) -> Iterator[tuple[Arm, Gripper]]:
        try:
            from jostle.drivers.franka.arm import FrankaArm
            from jostle.drivers.franka.gripper import FrankaGripper
            from jostle.drivers.franka.link import Link
        except ImportError as error:
            remedy = "in Jostle's folder, run `pip install '.[franka]'`"
            raise InputError(f"franky-control does not load ({error}): {remedy}") from error
        with (
            closing(Link(self.address, self.realtime, robot.model)) as link,
            closing(FrankaArm(link, robot)) as arm,
        ):
            yield arm, FrankaGripper(link, self.grip_force)
