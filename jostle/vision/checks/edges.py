"""The edges of a frame's depth and of its colour, and how well they lie on each other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.vision.points import resize_frame

_PIXELS = 320 * 240
_MAX_SHADOW_PX = 12
_MIN_STEP = 0.015
"""A step in depth below this share of the distance is not told from noise."""
_FAINT = 12.0
"""A step of three grey levels gives this Sobel response."""
_ANGLES = np.radians([0, 45, 90, 135])


@dataclass(frozen=True, eq=False)
class Edges:
    """The depth and colour edges of one frame, reduced to at most 320x240's pixels."""

    frame: Frame
    reduction: float
    """One pixel here spans this many of the original frame's."""
    smooth_color: Array
    points: Array
    """The steps in depth lie at these (N, 2) float32 columns and rows."""
    directions: Array
    """These (N,) indices give the angle across each step: 0, 45, 90 or 135 degrees."""
    contrast: Array
    """This (4, H, W) array holds the colour's gradient at each angle, from -1 to 1. It is 0 on
    average in any neighbourhood, so that a busy texture explains no step by chance."""

    @classmethod
    def of(cls, frame: Frame) -> Self:
        reduction = max((frame.depth.size / _PIXELS) ** 0.5, 1)
        small = resize_frame(frame, 1 / reduction)
        smooth = cv2.blur(small.color, (3, 3))
        return cls(small, reduction, smooth, *_steps(small.depth), _contrast(small.color))

    @cached_property
    def sharpness(self) -> float:
        """Sharpness is the contrast of the colour's strongest edges."""
        return float(np.quantile(self.contrast[::2, ::3, ::3], 0.998))

    def contrast_at(self, points: Array, directions: Array) -> Array:
        """Give the contrast at (..., N, 2) points across (N,) directions; 0 outside the image."""
        _, height, width = self.contrast.shape
        columns, rows = (np.rint(points[..., axis]).astype(np.int32) for axis in (0, 1))
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        index = (directions * height + rows) * width + columns
        return self.contrast.take(index, mode="clip") * inside


def _steps(depth: Array) -> tuple[Array, Array]:
    filled = _without_shadows(_without_shadows(depth).T).T
    logarithm = cv2.medianBlur(np.log(np.maximum(filled, 1e-3)), 3)
    known = cv2.erode((filled > 0).astype(np.uint8), np.ones((5, 5))) > 0
    # A step keeps its whole height within three pixels, and a slope goes on.
    near = cv2.morphologyEx(logarithm, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    wide = cv2.morphologyEx(logarithm, cv2.MORPH_GRADIENT, np.ones((5, 5)))
    is_step = known & (2 * near - wide > _MIN_STEP)
    # Speckle makes short edges, and things make long ones.
    _, runs, stats, _ = cv2.connectedComponentsWithStats(is_step.astype(np.uint8))
    rows, columns = np.nonzero(is_step)
    long = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)[runs[rows, columns]] >= 10
    rows, columns = rows[long], columns[long]
    across = cv2.Sobel(logarithm, -1, 1, 0, ksize=5)[rows, columns]
    down = cv2.Sobel(logarithm, -1, 0, 1, ksize=5)[rows, columns]
    directions = np.rint(np.arctan2(down, across) / _ANGLES[1]).astype(np.int32) % 4
    return np.column_stack([columns, rows]).astype(np.float32), directions


def _without_shadows(depth: Array) -> Array:
    """Short gaps in each row get the farther of their two ends, on which a shadow lies."""
    width = depth.shape[1]
    columns, seen = np.arange(width, dtype=np.int16), depth > 0
    left = np.maximum.accumulate(np.where(seen, columns, 0), axis=1)
    right = np.minimum.accumulate(np.where(seen, columns, width - 1)[:, ::-1], axis=1)[:, ::-1]
    gaps = np.nonzero(~seen & (right - left <= _MAX_SHADOW_PX))
    filled = depth.copy()
    filled[gaps] = np.maximum(depth[gaps[0], left[gaps]], depth[gaps[0], right[gaps]])
    return filled


def _contrast(color: Array) -> Array:
    across, down = (cv2.Sobel(color, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    maps = []
    for angle in _ANGLES:
        slopes = cv2.addWeighted(across, np.cos(angle), down, np.sin(angle), 0)
        red, green, blue = cv2.split(np.abs(slopes))
        gradient = cv2.max(cv2.max(red, green), blue)
        relative = gradient / (gradient + 2 * cv2.blur(gradient, (11, 11)) + _FAINT)
        maps.append(relative - cv2.blur(relative, (15, 15)))
    return np.stack(maps)
