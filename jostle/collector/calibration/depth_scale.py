"""Measure the error of scale in a camera's depth, and take it out. A D400 is specified to 2%."""

from collections.abc import Sequence

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Frame

_MIN_POSES, _MIN_CORNERS = 5, 4
_MAX_ERROR = 0.05


def depth_at(frame: Frame, pixels: Array) -> Array:
    """Return the frame's readings in metres at (N, 2) columns and rows; 0 is "no reading"."""
    columns, rows = np.clip(np.rint(pixels), 0, np.subtract(frame.depth.shape[::-1], 1)).T
    return frame.depth[rows.astype(int), columns.astype(int)]


def depth_ratios(true: Sequence[Array], measured: Sequence[Array]) -> list[float]:
    """Return true over measured depth of the board's corners, for each pose that has depth."""
    return [
        float(np.median(known[read > 0] / read[read > 0]))
        for known, read in zip(true, measured, strict=True)
        if np.count_nonzero(read) >= _MIN_CORNERS
    ]


def depth_correction(ratios: Sequence[float]) -> float | None:
    """Return the factor that makes depth true, or None if too few poses tell.

    An error far beyond any camera's specification has another cause, and is an `InputError`.
    """
    if len(ratios) < _MIN_POSES:
        return None
    factor = float(np.median(ratios))
    if abs(1 / factor - 1) > _MAX_ERROR:
        raise InputError(
            f"depth puts the board at {1 / factor:.0%} of its distance, and only {_MAX_ERROR:.0%} "
            "is corrected: check the depth's unit, or tune it with the camera's own tool"
        )
    return factor
