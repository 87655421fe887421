"""Tracklet endpoints ("breaks"): where a group of superpixels is lost, or first found."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.labeling.preprocessing import Shot
from jostle.tracking.affinity import ramp
from jostle.tracking.clustering import Grouping
from jostle.vision.masks import erode
from jostle.vision.points import window_around

_LEFT_OVER = 0.35
"""A group is lost when less than this share of it is seen again."""
_MIN_PX = 100


@dataclass(frozen=True, eq=False)
class Break:
    group: int
    frame: int
    """Where it is seen. It is not in the frame `beyond`, just after or just before."""
    beyond: int
    area: float
    centre: Array
    moved: float
    """1 if the frame beyond shows that it is not there, 0 if it may only be hidden."""
    colors: Array
    """The square roots of a histogram."""


def find_breaks(grouping: Grouping, shots: Sequence[Shot], side: int) -> list[Break]:
    """Groups that are missing from the frame before (`side` 0) or the frame after (1)."""
    seen, step = grouping.seen, 2 * side - 1
    lasts = (np.roll(seen.group, -step) == seen.group) & (
        np.roll(seen.frame, -step) == seen.frame + step
    )
    lost = np.roll(seen.area, -step) * lasts < _LEFT_OVER * seen.area
    inner = seen.frame != (len(shots) - 1) * side
    moved = ramp(seen.shares()[:, side, 0], 0.3, 0.5)
    return [
        Break(
            group := int(seen.group[row]),
            frame := int(seen.frame[row]),
            frame + step,
            float(seen.area[row]),
            seen.moments[row] / seen.area[row],
            float(moved[row]),
            _colors(shots[frame].frame.color, grouping.labels(frame) == group),
        )
        for row in np.flatnonzero(lost & inner & (seen.area > _MIN_PX))
    ]


def _colors(color: Array, mask: Mask) -> Array:
    window = window_around(mask, 2)
    mask, inner = mask[window], erode(mask[window], 1)
    red, green, blue = np.log(color[window][inner if inner.any() else mask] + 12.0).T
    # Shading changes only the first, so its bins are wide.
    shades = np.column_stack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue])
    low, high = np.array([(2.5, -2, -2), (5.6, 2, 2)])
    bins = ((shades - low) / (high - low)).clip(0, 0.999) * (6, 24, 24)
    counts: Array = np.zeros((24, 24, 6), np.float32)
    np.add.at(counts, tuple(bins.astype(int).T[::-1]), 1)
    counts = cv2.GaussianBlur(counts, (3, 3), 0.7)
    counts += 0.3 * (np.roll(counts, 1, axis=2) + np.roll(counts, -1, axis=2))
    return np.sqrt(counts / counts.sum()).ravel()
