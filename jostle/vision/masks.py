"""Operations on label images."""

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask


def renumbered(labels: LabelImage) -> LabelImage:
    """The same regions with ids 1 to N, in their old order."""
    present = np.bincount(labels.ravel(), minlength=1) > 0
    present[0] = False
    return (np.cumsum(present) * present).astype(np.uint16)[labels]


def present(labels: LabelImage) -> list[int]:
    """The ids of its objects, in order."""
    return list(np.flatnonzero(np.bincount(labels[labels > 0])).tolist())


def connected(mask: Mask) -> LabelImage:
    """An id for each connected part."""
    return cv2.connectedComponents(mask.astype(np.uint8))[1]


def at_border(labels: LabelImage, pixels: int) -> Array:
    """The ids that come within this many pixels of the image's edge."""
    border = labels.copy()
    border[pixels:-pixels, pixels:-pixels] = 0
    return np.unique(border[border > 0])


def overlaps(a: LabelImage, b: LabelImage) -> Array:
    """`[i, j]` counts the pixels that are i in `a` and j in `b`, background included."""
    rows, columns = int(a.max()) + 1, int(b.max()) + 1
    pairs = a.ravel().astype(np.int64) * columns + b.ravel()
    return np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)


def without_small(labels: LabelImage, least_px: float) -> LabelImage:
    areas = np.bincount(labels.ravel())
    return np.where(areas[labels] >= least_px, labels, 0).astype(np.uint16)


def shares(labels: LabelImage, mask: Mask) -> Array:
    """For each id, 0 included, the share of its pixels that lie in the mask."""
    areas = np.bincount(labels.ravel())
    return np.bincount(labels[mask], minlength=len(areas)) / np.maximum(areas, 1)


def with_mostly_covered(mask: Mask, labels: LabelImage) -> Mask:
    """The mask, and the rest of every object that it covers more than half of."""
    return mask | ((shares(labels, mask) > 0.5)[labels] & (labels > 0))


def dilate(mask: Mask, pixels: int) -> Mask:
    side = 2 * pixels + 1
    return cv2.dilate(mask.astype(np.uint8), np.ones((side, side), np.uint8)) > 0


def erode(mask: Mask, pixels: int) -> Mask:
    return ~dilate(~mask, pixels)


def edges(labels: LabelImage) -> Mask:
    """Pixels that have a neighbour with another id."""
    return cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0


def area_scale(shape: tuple[int, ...]) -> float:
    """What an area stated for 640x480 must be multiplied by, for an image of this shape."""
    return shape[0] * shape[1] / (640 * 480)
