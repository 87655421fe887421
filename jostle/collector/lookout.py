"""A camera whose frames are checked before the robot believes them."""

from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import CameraError, CameraMoved, SceneError
from jostle.core.frame import Frame
from jostle.robot.devices import Camera
from jostle.robot.settings import RobotSettings
from jostle.vision.masks import area_scale, shrunk
from jostle.vision.viewpoint import Viewpoint, table_error

_DARK = 24
"""Of 255: what the brightest hundredth of a lit image exceeds."""
_TABLE_ERROR_M = 0.02
"""Anywhere in the workspace. A calibration that is 5 mm and a degree off stays below it."""
_SHIFT_PX = 3.0
_CHANGE_M, _CHANGED_PX = 0.008, 40
_MOST_UNCHANGED = 10


class Lookout:
    """A `Camera`. It remembers the view in `folder`, so that a knock between two runs shows too."""

    def __init__(self, camera: Camera, robot: RobotSettings, folder: Path) -> None:
        self._camera, self._workspace, self._file = camera, robot.workspace, folder / "view.npz"
        self._first = Viewpoint.load(self._file)
        self._last: Frame | None = None
        self._unchanged = 0

    def capture(self) -> Frame:
        frame, last = self._camera.capture(), self._last
        # A sensor's noise never comes out the same twice.
        if last and any(np.array_equal(*pair) for pair in _images(frame, last)):
            raise CameraError("the camera repeats a frame")
        self._last = frame
        if np.quantile(frame.color[::4, ::4].max(axis=-1), 0.99) < _DARK:
            raise CameraError("the camera's image is dark")
        if (frame.depth > 0).mean() < 0.02:
            raise CameraError("the camera gives next to no depth")
        self._check_pose(frame)
        self._unchanged = 0 if last is None or _differ(last, frame) else self._unchanged + 1
        if self._unchanged == _MOST_UNCHANGED:
            self._unchanged = 0
            raise SceneError(f"nothing on the table has changed in {_MOST_UNCHANGED} looks")
        return frame

    def exposures(self, count: int) -> list[Array]:
        return self._camera.exposures(count)

    def reconnect(self) -> None:
        self._camera.reconnect()

    def _check_pose(self, frame: Frame) -> None:
        if (error := table_error(frame, self._workspace)) > _TABLE_ERROR_M:
            raise CameraMoved(
                f"the camera has moved: it sees the table {1000 * error:.0f} mm from where its "
                "calibration puts it"
            )
        view = Viewpoint.of(frame)
        if self._first is None or not self._first.has_calibration_of(view):
            self._first = view
            view.save(self._file)
        elif (shift := self._first.shift_to(view)) > _SHIFT_PX * frame.depth.shape[1] / 640:
            raise CameraMoved(
                f"the camera has moved: the table has shifted {shift:.0f} pixels in its image. "
                f"If it was the table's cover that moved, delete {self._file}"
            )


def _images(a: Frame, b: Frame) -> list[tuple[Array, Array]]:
    return [(a.color, b.color), (a.depth, b.depth)] if a.depth.any() else [(a.color, b.color)]


def _differ(before: Frame, after: Frame) -> bool:
    moved = (np.abs(after.depth - before.depth) > _CHANGE_M) & (before.depth * after.depth > 0)
    return bool(shrunk(moved, 1).sum() > _CHANGED_PX * area_scale(moved.shape))
