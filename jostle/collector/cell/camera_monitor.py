"""A camera whose frames are checked before the robot believes them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import CameraError, CameraMoved
from jostle.core.frame import Frame
from jostle.robot.devices import Camera
from jostle.vision.viewpoint import Viewpoint, heights_in, levelled

_DARK = 24
"""The brightest hundredth of a lit image exceeds this level, of 255."""
_TABLE_ERROR_M = 0.02
"""The table may be this far off. A calibration that is 5 mm and a degree off stays below it."""
_TABLE_CHANGE_M, _TABLE_NOISE_M = 0.008, 0.0025
_SHIFT_PX = 3.0
_CONFIRMING_FRAMES = 3
"""This many frames must agree before the night is ended."""


class CameraMonitor:
    """This `Camera` remembers its view in `file`, so that a knock between two runs shows too.

    A small error of the camera's pose, which would make the table an obstacle, is taken out.
    """

    def __init__(self, camera: Camera, workspace: Box, file: Path, remedy: str) -> None:
        self._camera, self._workspace, self._file, self._remedy = camera, workspace, file, remedy
        self.exposures, self.reconnect = camera.exposures, camera.reconnect
        self._first = Viewpoint.load(file)
        self._last: Frame | None = None
        self._pose: Array | None = None

    def capture(self) -> Frame:
        for _ in range(_CONFIRMING_FRAMES):
            view = Viewpoint.of(frame := self._fresh_frame(), self._workspace)
            if (fault := self._pose_fault(view, frame)) is None:
                pose = self._level_pose(view, frame)
                return replace(frame, calibration=replace(frame.calibration, T_world_camera=pose))
        assert fault is not None
        raise fault

    def level_afresh(self) -> None:
        """Level the next frame anew. Call this between episodes, since each has one pose."""
        self._pose = None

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

    def _level_pose(self, view: Viewpoint, frame: Frame) -> Array:
        """Level the pose about the workspace's middle, which a depth error must not move."""
        if self._pose is None:
            pose = np.array(frame.calibration.T_world_camera)
            is_off = np.abs(heights_in(self._workspace, view.plane)).max() > _TABLE_NOISE_M
            middle = self._workspace.centre * (1, 1, 0)
            self._pose = levelled(view.plane, middle) @ pose if is_off else pose
        return self._pose

    def _pose_fault(self, view: Viewpoint, frame: Frame) -> CameraMoved | CameraError | None:
        """Return the reason to distrust the camera's pose, if there is one."""
        first, remedy, corners = self._first, self._remedy, heights_in(self._workspace, view.plane)
        if (error := np.abs(corners).max()) > _TABLE_ERROR_M:
            where = f"it sees the table {1000 * error:.0f} mm from where its calibration puts it"
            return CameraMoved(f"the camera has moved: {where}")
        if first is None or not first.has_calibration(frame.calibration):
            self._remember(view)
            return None
        change = np.abs(corners - heights_in(self._workspace, first.plane)).max()
        if change > _TABLE_CHANGE_M:
            where = f"the table's height is {1000 * change:.0f} mm from what it was"
            return CameraMoved(f"the camera has moved: {where}. {remedy}")
        if (shift := first.shift_to(view)) is None:
            lost = CameraError(f"the camera does not know its table again. {remedy}")
            return lost if first.has_pattern else None
        if shift > _SHIFT_PX * frame.depth.shape[1] / 640:
            where = f"the table has shifted {shift:.0f} pixels in its image"
            return CameraMoved(f"the camera has moved: {where}. {remedy}")
        if not first.has_pattern and first.matches_pattern(view):
            self._remember(replace(first, has_pattern=True))
        return None

    def _remember(self, view: Viewpoint) -> None:
        self._first = view
        view.save(self._file)
