"""What the camera says of any point in space: seen to be free, or hidden, and behind what."""

from copy import copy

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.box import Box
from jostle.core.frame import Frame
from jostle.vision.points import surface_normals, world_points

SPECK_PX = 6
_TABLE_NOISE = 0.004
_UNDER_TABLE_M = 0.03


def under_table(points: Array) -> Mask:
    """Mask the (..., 3) world points that lie clearly below a table whose top is z = 0."""
    return points[..., 2] < -_UNDER_TABLE_M


def unread(frame: Frame, table: Box | None) -> Mask:
    """Mask the pixels with no depth, and those that seem to see through a `table` whose top is z =
    0, as glass and mirrors make them."""
    missing = frame.depth <= 0
    if table is not None:
        points, eye = world_points(frame), np.array(frame.calibration.T_world_camera)[:3, 3]
        under = under_table(points)
        rays = points[under] - eye
        missing[under] |= table.spans(eye - rays * eye[2] / rays[:, 2:])
    return missing


def without_specks(depth: Array) -> Array:
    """Specks of missing depth take the nearest depth around them.

    Wider holes stay 0: they may be glass, so nothing along their rays counts as free.
    """
    kernel = np.ones((2 * SPECK_PX + 1,) * 2)
    around = cv2.erode(np.where(depth > 0, depth, np.inf), kernel)
    return np.where(depth > 0, depth, np.where(around < 1e6, around, 0))


def spread(labels: LabelImage, over: Mask, reach_px: float) -> LabelImage:
    """Unlabelled pixels of `over` take the nearest label, if it is within reach."""
    gaps, nearest = cv2.distanceTransformWithLabels(
        (labels == 0).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    sources = np.r_[0, labels[labels > 0]].astype(labels.dtype)
    reached = over & (labels == 0) & (gaps <= reach_px)
    return np.where(reached, sources[np.asarray(nearest, np.int32)], labels)


class Visibility:
    """This tests points for occlusion in a frame whose table, at z = 0, hides nothing."""

    def __init__(self, frame: Frame) -> None:
        camera = self._camera = frame.calibration
        assert camera.T_world_camera is not None
        self.eye: Array = camera.T_world_camera[:3, 3]
        self.points = world_points(frame)
        """These (H, W, 3) points are in the world. They mean nothing where there is no depth."""
        self.normals = surface_normals(cv2.blur(self.points, (5, 5)))
        self.raised: Mask = (frame.depth > 0) & (self.points[..., 2] > _TABLE_NOISE)
        on_table = (frame.depth > 0) & ~self.raised
        self._depth = np.where(on_table, np.inf, without_specks(frame.depth))
        self._nearest = cv2.erode(self._depth, np.ones((5, 5)))
        intrinsics = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        self._projection = (intrinsics @ camera.T_camera_world[:3]).astype(np.float32)

    def without(self, mask: Mask) -> Visibility:
        """Make a copy in which these pixels hide nothing, and all others a pixel more."""
        rest = copy(self)
        rest._depth = cv2.erode(np.where(mask, np.inf, self._depth), np.ones((3, 3)))
        return rest

    def sees_through(self, points: Array) -> Array:
        """Say which of (N, 3) points are surely free: by some millimetres, and some pixels."""
        pixels = self.behind(points)[1]
        depths = points @ self._projection[2, :3] + self._projection[2, 3]
        return np.asarray((depths < self._nearest.take(pixels) - _TABLE_NOISE) & (pixels > 0))

    def behind(self, points: Array) -> tuple[Array, Array]:
        """Give each of (..., 3) points' metres beyond the visible surface, and its pixel's flat
        index. Negative is seen to be free. Out of view, all is hidden, at index 0."""
        flat = points.reshape(-1, 1, 3).astype(np.float32, copy=False)
        u, v, z = cv2.transform(flat, self._projection)[:, 0].T if len(flat) else flat[:, 0].T
        height, width = self._depth.shape
        z = np.maximum(z, 1e-3)
        columns, rows = u / z + 0.5, v / z + 0.5
        in_view = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        pixels = (rows.astype(np.int32) * width + columns.astype(np.int32)) * in_view
        beyond = np.where(in_view, z - self._depth.take(pixels), 1)
        return beyond.reshape(points.shape[:-1]), pixels.reshape(points.shape[:-1])
