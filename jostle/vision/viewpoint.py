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
"""Of a phase correlation. Unrelated tiles, and plain ones, stay well below it."""


@dataclass(frozen=True, eq=False)
class Viewpoint:
    calibration: Array
    """The intrinsics and the pose, in a row."""
    width: int
    """Of the frame."""
    pattern: Array
    """The fine detail of the bare table, and 0 elsewhere."""
    plane: Array
    """The table is seen at z = plane @ (x, y, 1). NaN if too little of it shows."""
    has_pattern: bool = False
    """Whether the detail has proved to be more than noise."""
    holes: Mask = field(default_factory=lambda: np.zeros((1, 1), bool))
    """The pixels with no usable depth, as from glare. One pixel stands for the whole image."""

    @classmethod
    def of(cls, frame: Frame, workspace: Box) -> Self:
        small, plane = (
            resize_frame(frame, _WIDTH_PX / frame.depth.shape[1]),
            _plane(frame, workspace),
        )
        a, b, c = np.nan_to_num(plane)
        raised = (world_points(small) @ np.array([-a, -b, 1], np.float32) > c + _ON_TABLE_M) & (
            small.depth > 0
        )
        grey = cv2.cvtColor(small.color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = (grey - cv2.GaussianBlur(grey, (0, 0), 2)) * erode(~raised, 6)
        camera, holes = _in_a_row(frame.calibration), unread(frame, workspace)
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

    def is_by(self, camera: Calibration) -> bool:
        return bool(np.allclose(self.calibration, _in_a_row(camera), rtol=0, atol=1e-6))

    def is_surely(self, other: Viewpoint) -> bool:
        return _shift(self.pattern, other.pattern, 2 * _CLEAR_PEAK) is not None

    def shift_to(self, other: Viewpoint) -> float | None:
        """How far the pattern has moved, in the frames' own pixels; None if it is not found.

        The whole image shows a wide swing, and tiles of it show a roll.
        """
        tiles = (
            [tile for row in np.array_split(view.pattern, _TILES[0]) for tile in _columns(row)]
            for view in (self, other)
        )
        whole = _shift(self.pattern, other.pattern)
        parts = [shift for shift in map(_shift, *tiles, strict=True) if shift is not None]
        if whole is None and len(parts) < 2:
            return None
        shift = max(whole or 0.0, float(np.median(parts)) if len(parts) > 1 else 0.0)
        return float(shift * self.width / _WIDTH_PX)


def heights_in(workspace: Box, plane: Array) -> Array:
    """At its four corners."""
    (x0, y0, _), (x1, y1, _) = workspace.low, workspace.high
    return np.asarray([(x, y, 1) for x in (x0, x1) for y in (y0, y1)] @ plane)


def levelled(plane: Array, pivot: Array) -> Array:
    """The transform that turns a plane level about a point, and then lifts it to z = 0."""
    normal = np.array([-plane[0], -plane[1], 1])
    length = np.linalg.norm(normal)
    turn = Rotation.align_vectors((0, 0, 1), normal / length)[0]
    height = (normal @ pivot - plane[2]) / length
    return transform(turn.as_matrix(), np.append(pivot[:2], height) - turn.apply(pivot))


def _in_a_row(camera: Calibration) -> Array:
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


def _columns(row: Array) -> list[Array]:
    return np.array_split(row, _TILES[1], axis=1)


def _shift(before: Array, after: Array, least_peak: float = _CLEAR_PEAK) -> float | None:
    window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F)
    shift, peak = cv2.phaseCorrelate(before * window, after * window)
    return float(np.linalg.norm(shift)) if peak > least_peak else None
