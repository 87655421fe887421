"""Is the camera still where its calibration says? The table's plane and its pattern both tell."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self
from zipfile import BadZipFile

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array, Mask
from jostle.core.box import Box
from jostle.core.frame import Calibration, Frame
from jostle.core.transforms import transform
from jostle.vision.masks import erode
from jostle.vision.points import resize_frame, world_points
from jostle.vision.visibility import unread

_WIDTH_PX = 320
_ON_TABLE_M = 0.008
_TILES = 2, 3
_CLEAR_PEAK = 0.2
"""A phase correlation above this is a match. Unrelated or plain tiles stay well below it."""


@dataclass(frozen=True, eq=False)
class Viewpoint:
    calibration: Array
    """This vector holds the intrinsics and the pose."""
    width: int
    """The frame was this many pixels wide."""
    pattern: Array
    """The pattern is the fine detail of the bare table, and 0 elsewhere."""
    plane: Array
    """The table is seen at z = plane @ (x, y, 1). NaN if too little of it shows."""
    has_pattern: bool = False
    """It is true once the detail has proved to be more than noise."""
    holes: Mask = field(default_factory=lambda: np.zeros((1, 1), bool))
    """These pixels have no usable depth, as from glare. One pixel stands for the whole image."""

    @classmethod
    def of(cls, frame: Frame, workspace: Box) -> Self:
        small = resize_frame(frame, _WIDTH_PX / frame.depth.shape[1])
        plane = _plane(frame, workspace)
        a, b, c = np.nan_to_num(plane)
        heights = world_points(small) @ np.array([-a, -b, 1], np.float32)
        raised = (heights > c + _ON_TABLE_M) & (small.depth > 0)
        grey = cv2.cvtColor(small.color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = (grey - cv2.GaussianBlur(grey, (0, 0), 2)) * erode(~raised, 6)
        camera, holes = _flattened(frame.calibration), unread(frame, workspace)
        return cls(camera, frame.depth.shape[1], detail, plane, holes=holes)

    @classmethod
    def load(cls, file: Path) -> Self | None:
        try:
            with np.load(file, allow_pickle=False) as saved:
                return cls(**saved)
        except OSError, ValueError, TypeError, EOFError, BadZipFile:
            return None

    def save(self, file: Path | BinaryIO) -> None:
        np.savez(file, **vars(self))

    def has_calibration(self, camera: Calibration) -> bool:
        return bool(np.allclose(self.calibration, _flattened(camera), rtol=0, atol=1e-6))

    def matches_pattern(self, other: Viewpoint) -> bool:
        return _shift(self.pattern, other.pattern, 2 * _CLEAR_PEAK) is not None

    def shift_to(self, other: Viewpoint) -> float | None:
        """Say how far the pattern has moved, in the frames' own pixels; None if it is not found.

        The whole image shows a wide swing, and tiles of it show a roll.
        """
        tiles = _tiles(self.pattern), _tiles(other.pattern)
        whole = _shift(self.pattern, other.pattern)
        parts = [shift for shift in map(_shift, *tiles, strict=True) if shift is not None]
        if whole is None and len(parts) < 2:
            return None
        shift = max(whole or 0.0, float(np.median(parts)) if len(parts) > 1 else 0.0)
        return float(shift * self.width / _WIDTH_PX)


def heights_in(workspace: Box, plane: Array) -> Array:
    """Give the plane's height at each of the workspace's four corners."""
    (x0, y0, _), (x1, y1, _) = workspace.low, workspace.high
    return np.asarray([(x, y, 1) for x in (x0, x1) for y in (y0, y1)] @ plane)


def levelled(plane: Array, pivot: Array) -> Array:
    """Make the transform that turns a plane level about a point, and then lifts it to z = 0."""
    normal = np.array([-plane[0], -plane[1], 1])
    length = np.linalg.norm(normal)
    turn = Rotation.align_vectors((0, 0, 1), normal / length)[0]
    height = (normal @ pivot - plane[2]) / length
    return transform(turn.as_matrix(), np.append(pivot[:2], height) - turn.apply(pivot))


def _flattened(camera: Calibration) -> Array:
    return np.append([camera.fx, camera.fy, camera.cx, camera.cy], np.array(camera.T_world_camera))


def _plane(frame: Frame, workspace: Box) -> Array:
    frame = resize_frame(frame, 80 / frame.depth.shape[1])
    points = world_points(frame)[frame.depth > 0]
    points = points[workspace.contains(points * (1, 1, 0) + (0, 0, workspace.low[2]), 0.05)]
    if len(points) < 100:
        return np.full(3, np.nan)
    design = np.column_stack([points[:, :2], np.ones(len(points))])
    triples = np.random.default_rng(0).integers(len(points), size=(60, 3))
    planes = np.linalg.pinv(design[triples]) @ points[triples, 2:]
    heights = points[:, 2] - (design @ planes)[..., 0]
    # Nothing is seen through a table, so a wide lid on it is not taken for it.
    best = np.argmax((np.abs(heights) < 0.004).sum(axis=1) - 5 * (heights < -0.01).sum(axis=1))
    if (near := np.abs(heights[best]) < 0.004).mean() < 0.3:
        return np.full(3, np.nan)
    return np.asarray(np.linalg.lstsq(design[near], points[near, 2])[0])


def _tiles(image: Array) -> list[Array]:
    rows = np.array_split(image, _TILES[0])
    return [tile for row in rows for tile in np.array_split(row, _TILES[1], axis=1)]


def _shift(before: Array, after: Array, min_peak: float = _CLEAR_PEAK) -> float | None:
    window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F)
    shift, peak = cv2.phaseCorrelate(before * window, after * window)
    return float(np.linalg.norm(shift)) if peak > min_peak else None
