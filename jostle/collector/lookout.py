"""A camera whose frames are checked before the robot believes them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import CameraError, CameraMoved
from jostle.core.frame import Frame
from jostle.robot.devices import Camera
from jostle.vision.viewpoint import Viewpoint

_DARK = 24
"""Of 255: what the brightest hundredth of a lit image exceeds."""
_TABLE_ERROR_M = 0.02
"""Anywhere in the workspace. A calibration that is 5 mm and a degree off stays below it."""
_TABLE_CHANGE_M = 0.008
_SHIFT_PX = 3.0
_LOOKS = 3
"""That must agree before the night is ended."""


class Lookout:
    """A `Camera`. It remembers the view in `file`, so that a knock between two runs shows too."""

    def __init__(self, camera: Camera, workspace: Box, file: Path) -> None:
        self._camera, self._workspace, self._file = camera, workspace, file
        self._first = Viewpoint.load(file)
        self._last: Frame | None = None

    def capture(self) -> Frame:
        for _ in range(_LOOKS):
            if (doubt := self._doubt(frame := self._fresh_frame())) is None:
                return frame
        assert doubt is not None
        raise doubt

    def exposures(self, count: int) -> list[Array]:
        return self._camera.exposures(count)

    def reconnect(self) -> None:
        self._camera.reconnect()

    def _fresh_frame(self) -> Frame:
        last = self._last
        self._last = frame = self._camera.capture()
        if np.quantile(frame.color[::4, ::4].max(axis=-1), 0.99) < _DARK:
            raise CameraError("the camera's image is dark")
        if (frame.depth > 0).mean() < 0.02:
            raise CameraError("the camera gives next to no depth")
        # A sensor's noise never comes out the same twice.
        if last and (
            np.array_equal(frame.color, last.color) or np.array_equal(frame.depth, last.depth)
        ):
            raise CameraError("the camera repeats a frame")
        return frame

    def _doubt(self, frame: Frame) -> CameraMoved | CameraError | None:
        """About the camera's pose."""
        view, first = Viewpoint.of(frame, self._workspace), self._first
        if (error := np.abs(view.corners).max()) > _TABLE_ERROR_M:
            where = f"it sees the table {1000 * error:.0f} mm from where its calibration puts it"
            return CameraMoved(f"the camera has moved: {where}")
        if first is None or not np.array_equal(first.calibration, view.calibration):
            self._remember(view)
            return None
        remedy = f"If it is the table that has changed, delete {self._file}"
        if (change := np.abs(view.corners - first.corners).max()) > _TABLE_CHANGE_M:
            where = f"the table's height is {1000 * change:.0f} mm from what it was"
            return CameraMoved(f"the camera has moved: {where}. {remedy}")
        if (shift := first.shift_to(view)) is None:
            lost = first.has_pattern and first.shares_table_with(view)
            return (
                CameraError(f"the camera does not know its table again. {remedy}") if lost else None
            )
        if shift > _SHIFT_PX * frame.depth.shape[1] / 640:
            where = f"the table has shifted {shift:.0f} pixels in its image"
            return CameraMoved(f"the camera has moved: {where}. {remedy}")
        if not first.has_pattern and first.is_surely(view):
            self._remember(replace(first, has_pattern=True))
        return None

    def _remember(self, view: Viewpoint) -> None:
        self._first = view
        view.save(self._file)
