"""One closed outline for a mask that may have holes and several pieces."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Array, Mask

_MOST_OUTLINES = 64
"""The largest are kept. More than these are specks and pinholes."""


def polygon_of(mask: Mask) -> Array:
    """(N, 2) columns and rows, N >= 3, through the centres of the mask's border pixels.

    Each hole and further piece is reached by the shortest bridge, walked there and back.
    """
    found, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    # A hole is smaller than the piece that it is in, so it is never kept without that.
    outlines = sorted(found, key=lambda each: (cv2.contourArea(each), len(each)), reverse=True)
    path, *others = (each[:, 0] for each in outlines[:_MOST_OUTLINES])
    for other in others:
        distances, nearest = KDTree(path).query(other)
        start = int(distances.argmin())
        at = nearest[start]
        path = np.concatenate([path[: at + 1], other[start:], other[: start + 1], path[at:]])
    return _corners(path)


def _corners(path: Array) -> Array:
    steps = np.roll(path, -1, axis=0) - path
    corners = path[(steps != np.roll(steps, 1, axis=0)).any(axis=1)]
    if len(corners) >= 3:
        return corners
    # A dot or a line. It is given some area, within its own pixels.
    first, last = (corners if len(corners) else path)[[0, -1]]
    return np.array([first, last, last + np.array([0.04, 0.02]), first + np.array([0.02, 0.04])])
