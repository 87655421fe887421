"""Settings of calibration."""

from pathlib import Path

from pydantic import Field

from jostle.core.settings import AbsolutePath, Settings


class TagSettings(Settings):
    """Where the printed tag lies on the table, in the frame of the robot's base."""

    centre: tuple[float, float]
    yaw: float = Field(0.0, ge=-6.3, le=6.3)
    """Radians from the x axis to the tag's arrow, anticlockwise seen from above."""


class CalibrationSettings(Settings):
    folder: AbsolutePath = Field(Path("calibration"), validate_default=True)
    most_days: float = Field(60, gt=0)
    """An older one starts no run."""
    poses: int = Field(24, ge=12, le=100)
    """In which the board is shown to the camera."""
    tag: TagSettings | None = None
    """For `jostle calibrate --tag`."""
