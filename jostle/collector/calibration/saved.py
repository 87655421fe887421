"""A calibration's folder: see docs/formats.md."""

import io
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.core.frame import Calibration, Frame
from jostle.robot.adjusted_camera import AdjustedCamera
from jostle.robot.devices import Camera
from jostle.storage.commit import write_whole
from jostle.storage.records import CameraRecord
from jostle.vision.viewpoint import Viewpoint, levelled

RECORD, VIEW, PICTURE = "calibration.json", "view.npz", "check.png"
_DRIFT = 0.003
"""Intrinsics may drift by this share of the focal length: some follow the camera's temperature."""


class CalibrationRecord(BaseModel):
    """A calibration's record gives all places in the frame of the robot's base."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    created: float
    method: Literal["board", "tag"]
    devices: dict[str, str]
    """The calibration is of this arm and this camera."""
    size: tuple[int, int]
    camera: CameraRecord
    table_height: float
    """The settings gave this height of the table."""
    table_point: tuple[float, float, float]
    """The camera sees the table at this point, in the middle of the workspace."""
    table_slope: tuple[float, float]
    """The table is seen to rise by these slopes along x and y."""
    depth_correction: float | None = Field(None, gt=0.9, lt=1.1)
    """This factor makes the camera's depth true. It is None if it was not measured."""
    figures: dict[str, float]

    def over_table(self) -> Calibration:
        """Return the camera in a world with the seen table at z = 0, levelled about its middle."""
        camera, point = self.camera.calibration(), np.array(self.table_point)
        assert camera.T_world_camera is not None
        plane = np.array([*self.table_slope, point[2] - point[:2] @ self.table_slope])
        return replace(camera, T_world_camera=levelled(plane, point) @ camera.T_world_camera)


def devices_of(settings: CollectorSettings) -> dict[str, str]:
    drivers = {"arm": settings.arm, "camera": settings.camera}
    return {
        part: f"{driver.type} {driver.name}".casefold() if driver else "simulated"
        for part, driver in drivers.items()
    }


def save(folder: Path, record: CalibrationRecord, view: Viewpoint, picture: Array) -> None:
    """Save a calibration. If cut short, it leaves a view that misfits, and so counts as stale."""
    folder.mkdir(parents=True, exist_ok=True)
    view.save(packed := io.BytesIO())
    write_whole(folder / VIEW, packed.getvalue())
    write_whole(folder / RECORD, record.model_dump_json(indent=1))
    Image.fromarray(picture).save(folder / PICTURE)


@dataclass(frozen=True)
class Saved:
    folder: Path
    record: CalibrationRecord
    view: Viewpoint | None

    @classmethod
    def load(cls, settings: CollectorSettings) -> Self:
        """Load the calibration, or raise an `InputError` if it is damaged or of another cell."""
        folder = settings.calibration.folder
        if not (folder / RECORD).exists():
            raise InputError(f"{folder}: there is no calibration; run `jostle calibrate`")
        record, view = read_json(folder / RECORD, CalibrationRecord), Viewpoint.load(folder / VIEW)
        saved = cls(folder, record, view)
        for part, name in devices_of(settings).items():
            if record.devices.get(part) != name:
                raise saved.stale(f"it is of the {part} {record.devices.get(part)}, not {name}")
        if abs(record.table_height - settings.robot.table_height) > 1e-4:
            raise saved.stale(f"it was made with a table_height of {record.table_height:g}")
        if not (
            view and record.camera.T_world_camera and view.has_calibration(record.over_table())
        ):
            raise saved.stale(f"its {VIEW} is missing, or belongs to another {RECORD}")
        return saved

    @classmethod
    def checked_age(cls, settings: CollectorSettings) -> float:
        """Return the age in days, or raise an `InputError` if it is too old or does not `load`."""
        saved, max_days = cls.load(settings), settings.calibration.most_days
        if (days := (time.time() - saved.record.created) / 86400) > max_days:
            raise saved.stale(f"it is {days:.0f} days old, and most_days is {max_days:g}")
        return days

    def stale(self, why: str) -> InputError:
        return InputError(f"{self.folder}: the calibration is stale: {why}; run `jostle calibrate`")

    def applied_to(self, camera: Camera) -> Camera:
        """Wrap a driver's camera, so that its frames have their pose and the true scale."""
        return AdjustedCamera(camera, self._calibration_of, self.record.depth_correction or 1.0)

    def _calibration_of(self, frame: Frame) -> Calibration:
        now, then = frame.calibration, self.record.over_table()
        change = np.subtract([now.fx, now.fy, now.cx, now.cy], [then.fx, then.fy, then.cx, then.cy])
        if frame.depth.shape[::-1] != self.record.size or np.abs(change).max() > _DRIFT * then.fx:
            raise self.stale("the camera's image size or intrinsics have changed")
        return replace(then, depth_scale=now.depth_scale)
