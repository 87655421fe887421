"""Measure the error of scale in a camera's depth, and take it out. A D400 is specified to 2%."""

from collections.abc import Sequence

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.vision.markers import TAG_SIDE_MM

_MIN_POSES, _MIN_CORNERS = 5, 4
_AGREEING, _MAX_ERROR = 0.005, 0.05


def depth_at(frame: Frame, pixels: Array) -> Array:
    """Return the frame's readings in metres at (N, 2) columns and rows; 0 is "no reading"."""
    columns, rows = np.clip(np.rint(pixels), 0, np.subtract(frame.depth.shape[::-1], 1)).T
    return frame.depth[rows.astype(int), columns.astype(int)]


def board_correction(true: Sequence[Array], measured: Sequence[Array]) -> float | None:
    """Return the factor that makes the corners' depth true, or None if too few poses have any."""
    ratios = [
        np.median(known[read > 0] / read[read > 0])
        for known, read in zip(true, measured, strict=True)
        if np.count_nonzero(read) >= _MIN_CORNERS
    ]
    return _plausible(float(np.median(ratios))) if len(ratios) >= _MIN_POSES else None


def tag_correction(seen: float, measured: float | None) -> float:
    """Return the factor that makes depth true, from the tag's side by depth and by a ruler."""
    factor = (measured or TAG_SIDE_MM / 1000) / seen
    if measured is None and abs(factor - 1) > _AGREEING:
        raise InputError(
            f"by depth the tag is {1000 * seen:.1f} mm wide, not {TAG_SIDE_MM}, so its print or "
            "the depth is off in scale: measure its black square, and give that in metres as "
            "collector.calibration.tag.side"
        )
    return _plausible(factor)


def _plausible(factor: float) -> float:
    """Refuse an error far beyond any camera's specification, which has another cause."""
    if abs(1 / factor - 1) > _MAX_ERROR:
        raise InputError(
            f"depth puts the print at {1 / factor:.0%} of its distance, and only {_MAX_ERROR:.0%} "
            "is corrected: check the depth's unit, or tune it with the camera's own tool"
        )
    return factor
