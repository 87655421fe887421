"""The weighted F measure of Margolin, Zelnik-Manor and Tal (CVPR 2014), with beta = 1."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from jostle.core.arrays import LabelImage, Mask
from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.vision.points import window_around

_HALVING_PX = 5


def weighted_f(predicted: Mask, true: Mask) -> float:
    """Score a mask from 0 to 1, or NaN if both are empty. A miss among hits counts for less, and a
    false pixel far away for up to twice."""
    if not true.any():
        return 0.0 if predicted.any() else np.nan
    window = window_around(predicted | true, 4)
    predicted, true = predicted[window], true[window]
    errors = (predicted != true).astype(np.float64)
    distance, nearest = ndimage.distance_transform_edt(~true, return_indices=True)
    spread = cv2.GaussianBlur(errors[tuple(nearest)], (7, 7), 5, borderType=cv2.BORDER_CONSTANT)
    missed = np.minimum(errors, spread)[true].sum()
    false = (errors * (2 - 0.5 ** (distance / _HALVING_PX)))[~true].sum()
    hit = true.sum() - missed
    return float(2 * hit / (2 * hit + missed + false))


def frame_scores(predicted: LabelImage, true: LabelImage) -> list[float]:
    """Score each class. In the images, 0 is background and `i + 1` is `SHAPE_CLASSES[i]`."""
    return [weighted_f(predicted == i, true == i) for i in range(1, len(SHAPE_CLASSES) + 1)]


def class_means(frames: Sequence[list[float]]) -> dict[str, float]:
    """Average each class's scores over the frames, and the classes' means as `all`."""
    means = np.nanmean(frames, axis=0)
    return dict(zip((*SHAPE_CLASSES, "all"), (*means.tolist(), float(means.mean())), strict=True))
