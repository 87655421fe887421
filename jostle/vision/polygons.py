"""One closed outline for a mask that may have holes and several pieces."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Array, Mask

_MAX_OUTLINES = 64
"""Only this many of the largest outlines are kept. Any more are specks and pinholes."""
_FINER, _TOLERANCE_PX = 4, 0.75


def editable_polygon(mask: Mask) -> Array:
    """Give the (N, 2) x and y of a polygon with few corners, for tools that fill by area.

    A pixel spans a whole unit from its index, and the outline is within a pixel of the mask's edge.
    """
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    fine = mask[y : y + height, x : x + width].repeat(_FINER, axis=0).repeat(_FINER, axis=1)
    # Smoothing takes the corners off the pixels, and leaves the outline halfway up their steps.
    fine = np.pad(fine, _FINER).astype(np.float32)
    fine = cv2.blur(fine, (_FINER + 1, _FINER + 1), borderType=cv2.BORDER_CONSTANT) > 0.4
    return (polygon_of(fine, _TOLERANCE_PX * _FINER) + 0.5) / _FINER - 1 + np.array([x, y])


def polygon_of(mask: Mask, tolerance: float = 0) -> Array:
    """Trace (N, 2) columns and rows, N >= 3, through the centres of the mask's border pixels.

    Each hole and further piece is reached by the shortest bridge, walked there and back.
    Corners are dropped as long as that moves the outline by no more than `tolerance` pixels.
    """
    found, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    # A hole is smaller than the piece that it is in, so it is never kept without that.
    outlines = sorted(found, key=lambda each: (cv2.contourArea(each), len(each)), reverse=True)
    path, *others = (_simplified(each, tolerance)[:, 0] for each in outlines[:_MAX_OUTLINES])
    for other in others:
        distances, nearest = KDTree(path).query(other)
        start = int(distances.argmin())
        at = nearest[start]
        path = np.concatenate([path[: at + 1], other[start:], other[: start + 1], path[at:]])
    return _corners(path)


def _simplified(outline: Array, tolerance: float) -> Array:
    fewer = cv2.approxPolyDP(outline, tolerance, closed=True) if tolerance else outline
    return fewer if len(fewer) >= 3 else outline


def _corners(path: Array) -> Array:
    steps = np.roll(path, -1, axis=0) - path
    corners = path[(steps != np.roll(steps, 1, axis=0)).any(axis=1)]
    if len(corners) >= 3:
        return corners
    # A dot or a line. It is given some area, within its own pixels.
    first, last = (corners if len(corners) else path)[[0, -1]]
    return np.array([first, last, last + np.array([0.04, 0.02]), first + np.array([0.02, 0.04])])
