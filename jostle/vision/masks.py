"""Operations on label images."""

import cv2
import numpy as np
from scipy import ndimage

from jostle.core.arrays import Array, LabelImage, Mask


def renumbered(labels: LabelImage) -> LabelImage:
    """Give the same regions with ids 1 to N, in their old order."""
    present = np.bincount(labels.ravel(), minlength=1) > 0
    present[0] = False
    return (np.cumsum(present) * present).astype(np.uint16)[labels]


def present(labels: LabelImage) -> list[int]:
    """List the ids of a label image's objects, in order."""
    return list(np.flatnonzero(np.bincount(labels[labels > 0])).tolist())


def bounding_boxes(labels: LabelImage) -> dict[int, tuple[slice, slice]]:
    """Give the rows and columns of each id that has pixels. Negative ids are left out."""
    return {label: box for label, box in enumerate(ndimage.find_objects(labels), start=1) if box}


def connected(mask: Mask) -> LabelImage:
    """Give each connected component an id."""
    return cv2.connectedComponents(mask.astype(np.uint8))[1]


def at_border(labels: LabelImage, pixels: int) -> Array:
    """Find the ids that come within this many pixels of the image's edge."""
    border = labels.copy()
    border[pixels:-pixels, pixels:-pixels] = 0
    return np.unique(border[border > 0])


def overlaps(a: LabelImage, b: LabelImage) -> Array:
    """`[i, j]` counts the pixels that are i in `a` and j in `b`, background included."""
    rows, columns = int(a.max()) + 1, int(b.max()) + 1
    pairs = a.ravel().astype(np.int64) * columns + b.ravel()
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def without_small(labels: LabelImage, min_px: float) -> LabelImage:
    areas = np.bincount(labels.ravel())
    return np.where(areas[labels] >= min_px, labels, 0).astype(np.uint16)


def shares(labels: LabelImage, mask: Mask) -> Array:
    """Give for each id, 0 included, the share of its pixels that lie in the mask."""
    areas = np.bincount(labels.ravel())
    return np.bincount(labels[mask], minlength=len(areas)) / np.maximum(areas, 1)


def with_mostly_covered(mask: Mask, labels: LabelImage) -> Mask:
    """Add to the mask the rest of every object that it covers more than half of."""
    return mask | ((shares(labels, mask) > 0.5)[labels] & (labels > 0))


def disk(radius: int) -> Mask:
    return np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius


def dilate(mask: Mask, pixels: int) -> Mask:
    side = 2 * pixels + 1
    return cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0


def erode(mask: Mask, pixels: int) -> Mask:
    return ~dilate(~mask, pixels)


def edges(labels: LabelImage) -> Mask:
    """Mask the pixels that have a neighbour with another id."""
    return cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0


def area_scale(shape: tuple[int, ...]) -> float:
    """Give the factor that takes an area stated for 640x480 to an image of this shape."""
    return shape[0] * shape[1] / (640 * 480)
