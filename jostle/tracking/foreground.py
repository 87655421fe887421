"""What one frame's depth shows to be on the table, whatever the segmenter says."""

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import dilate, erode
from jostle.vision.table import Table

_WIDEST_BASELINE_M = 0.08
_NARROWEST_GLASS_PX = 16


def occupied(frame: Frame, table: Table, detections: LabelImage) -> Mask:
    """The detections, and whatever stands on the table that they miss."""
    above = _raised(frame, table)
    # Depth spills a pixel or two over every edge; only what is thicker than that was missed.
    missed = dilate(erode(above & ~dilate(detections > 0, 1), 1), 3) & above
    return (detections > 0) | missed


def _raised(frame: Frame, table: Table) -> Mask:
    """Pixels whose depth puts them clearly above the table top."""
    points = table.points(frame)
    heights = cv2.medianBlur(np.where(frame.depth > 0, points[..., 2], 0), 3)
    lowest = 0.003 + 2.5 * table.noise(frame) * frame.depth**2
    points[heights <= lowest, 2] = -1
    return table.over(frame, points)


def blind(frame: Frame, bare: Mask) -> Mask:
    """Holes in the depth that are too wide to be a stereo shadow: glass, or black things.

    `bare` is where the table would show if nothing were on it.
    """
    holes = frame.depth == 0
    if (holes & bare).sum() > 0.3 * bare.sum():
        return np.zeros_like(holes)
    width = holes.shape[1]
    columns: Array = np.broadcast_to(np.arange(width), holes.shape)
    left = np.maximum.accumulate(np.where(holes, 0, columns), axis=1)
    right = np.minimum.accumulate(np.where(holes, width - 1, columns)[:, ::-1], axis=1)[:, ::-1]
    rows = np.nonzero(holes)[0]
    ends = np.maximum([frame.depth[rows, side[holes]] for side in (left, right)], 0.1)
    shadow = _WIDEST_BASELINE_M * frame.calibration.fx * np.abs(1 / ends[0] - 1 / ends[1])
    wide = np.zeros_like(holes)
    wide[holes] = (right - left)[holes] > shadow + _NARROWEST_GLASS_PX
    return dilate(erode(wide & bare, 5), 9) & dilate(erode(holes, 2), 2)
