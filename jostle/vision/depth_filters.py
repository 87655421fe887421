"""Make rendered and sensed depth alike: roughen the edges of one, and clean the other."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from jostle.core.arrays import Array, LabelImage
from jostle.vision.masks import dilate, disk, edges

_LEVEL_M = 1 / 255
"""The paper paints a depth image that spreads one metre over 8 bits."""
BORDER = 0.01
"""This share of each side is cropped, since stereo matching is worst at the border."""


def oil_painted(depth: Array, ids: LabelImage, radius_px: int) -> Array:
    """Near the outline of each id, a pixel takes the commonest depth within the radius."""
    band = dilate(edges(ids.astype(np.int16)), radius_px)
    if not band.any():
        return depth
    brush = disk(radius_px)
    around = sliding_window_view(np.pad(depth, radius_px, "edge"), brush.shape)[band][:, brush]
    levels = np.rint(around / _LEVEL_M).astype(np.int16)
    common = levels == stats.mode(levels, axis=1, keepdims=True).mode
    painted = depth.copy()
    painted[band] = (around * common).sum(axis=1) / common.sum(axis=1)
    return painted


def denoised(exposures: Sequence[Array]) -> Array:
    """Average, crop and median-filter any number of depth images of a still scene.

    The border becomes "no reading", so that the image keeps its size and calibration.
    """
    depth = averaged(exposures)
    rows, columns = (max(round(BORDER * side), 1) for side in depth.shape)
    depth[:rows] = depth[-rows:] = depth[:, :columns] = depth[:, -columns:] = 0
    return median_filtered(depth)


def averaged(exposures: Sequence[Array]) -> Array:
    """Average the readings of the surface that each pixel read more often. At an edge it reads now
    one surface, now the other, and the mean of the two would hang in the air."""
    nearest = np.minimum.reduce([np.where(each > 0, each, np.inf) for each in exposures])
    sums, counts = np.zeros((2, 2, *nearest.shape), np.float32)
    for each in exposures:
        far = each > 1.015 * nearest
        for side, chosen in enumerate(((each > 0) & ~far, far)):
            sums[side] += each * chosen
            counts[side] += chosen
    means = sums / np.maximum(counts, 1)
    return np.where(counts[1] > counts[0], means[1], means[0])


def median_filtered(depth: Array) -> Array:
    """Take the 3x3 median. Holes stay holes, and take no part in their neighbours' medians."""
    filled = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((3, 3))))
    return np.where(depth > 0, cv2.medianBlur(filled, 3), 0)
