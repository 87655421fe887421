from pathlib import Path

from pydantic import Field

from jostle.core.settings import AbsolutePath, Settings


class TagSettings(Settings):
    """The printed tag lies here on the table, in the frame of the robot's base."""

    centre: tuple[float, float]
    """The tag's centre lies at this x and y, in metres from the robot's base."""
    yaw: float = Field(0.0, ge=-6.3, le=6.3)
    """The tag's arrow is this many radians from the x axis, anticlockwise seen from above."""
    side: float | None = Field(None, ge=0.1, le=0.14)
    """The tag's black square measures this many metres. With it, depth's scale is corrected."""


class CalibrationSettings(Settings):
    folder: AbsolutePath = Field(Path("calibration"), validate_default=True)
    """The calibration is saved in this folder, which the robot's host must see."""
    most_days: float = Field(60, gt=0)
    """A run does not start with a calibration that is more than this many days old."""
    poses: int = Field(24, ge=12, le=100)
    """The arm shows the board to the camera in this many poses."""
    tag: TagSettings | None = None
    """`jostle calibrate --tag` needs this place of the printed tag on the table."""
