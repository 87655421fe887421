"""An RGB-D frame and the camera that took it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.errors import InputError

_FARTHER_THAN_ANY_SENSOR_M = 100

Check = Literal["intrinsics", "depth_scale", "alignment", "timing", "support"]


@dataclass(frozen=True, eq=False)
class Calibration:
    """A pinhole camera with OpenCV's axes. Pixel centres lie on whole coordinates."""

    fx: float
    fy: float
    cx: float
    cy: float
    depth_scale: float = 0.001
    """One unit of the sensor's 16-bit depth is this many metres."""
    T_world_camera: Array | None = None
    skip_checks: tuple[Check, ...] = ()
    """This camera's frames fail these input checks although they are right."""

    @property
    def T_camera_world(self) -> Array:
        assert self.T_world_camera is not None
        return np.linalg.inv(self.T_world_camera)

    def scaled(self, x: float, y: float) -> Calibration:
        """Give the same camera after its image is resized by these factors."""
        return replace(
            self,
            fx=self.fx * x,
            fy=self.fy * y,
            cx=(self.cx + 0.5) * x - 0.5,
            cy=(self.cy + 0.5) * y - 0.5,
        )

    def raised(self, height: float) -> Calibration:
        """Express the camera's pose in a world whose origin is `height` metres lower."""
        pose = np.array(self.T_world_camera)
        pose[2, 3] += height
        return replace(self, T_world_camera=pose)

    def project(self, points_camera: Array) -> Array:
        """Find the (column, row) of each camera-frame point of shape (..., 3)."""
        rays = points_camera[..., :2] / points_camera[..., 2:]
        return rays * (self.fx, self.fy) + (self.cx, self.cy)

    def depth_to_units(self, depth: Array) -> Array:
        """Convert metres to the sensor's uint16. What 16 bits cannot hold is "no reading"."""
        units = np.rint(depth.astype(np.float64) / self.depth_scale)
        return np.where((units > 0) & (units <= 65535), units, 0).astype(np.uint16)

    def depth_from_units(self, units: Array) -> Array:
        """Convert the sensor's uint16 to float32 metres."""
        return (units * self.depth_scale).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame has colour and depth, aligned pixel for pixel."""

    color: Array
    """The colour is (H, W, 3) uint8, RGB."""
    depth: Array
    """The depth is (H, W) float32 metres along the optical axis; 0 is "no reading"."""
    calibration: Calibration
    time: float | None = None
    """The frame was taken at this time, in seconds since the Unix epoch, if that is known."""

    def checked(self) -> Frame:
        """Clean a frame that a user's program made, and refuse depth that is not in metres."""
        frame = self.cleaned()
        some = frame.depth[::16, ::16]
        if (some > _FARTHER_THAN_ANY_SENSOR_M).sum() > (some > 0).sum() / 2:
            raise InputError("a frame's depth must be in metres, and this seems to be millimetres")
        return frame

    def cleaned(self) -> Frame:
        """Turn NaN and infinite depths into "no reading". A driver's wild depths may pass."""
        if self.color.dtype != np.uint8 or self.color.shape != (*self.depth.shape, 3):
            raise InputError("a frame's color must be (H, W, 3) uint8, and its depth (H, W)")
        if self.depth.dtype.kind != "f":
            raise InputError("a frame's depth must be in metres, as floating-point numbers")
        depth = np.where(np.isfinite(self.depth), self.depth, 0).astype(np.float32, copy=False)
        return replace(self, color=np.ascontiguousarray(self.color), depth=depth)

    def depth_units(self) -> Array:
        """Give the depth as the sensor did: uint16, in units of the camera's `depth_scale`."""
        return self.calibration.depth_to_units(self.depth)


@dataclass(frozen=True, eq=False)
class LabeledFrame:
    """A frame with an object id for each pixel, whether stored, rendered or augmented."""

    frame: Frame
    ids: LabelImage
    """The ids are the best guess, also where they are unsure."""
    unsure: Mask
    """These pixels must not be trained on or judged by."""

    @classmethod
    def sure(cls, frame: Frame, ids: LabelImage) -> Self:
        """Label a frame with ids that hold at every pixel, such as a renderer's."""
        return cls(frame, ids, np.zeros(ids.shape, bool))
