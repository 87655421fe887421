"""Optical flow, and masks moved along it."""

from collections.abc import Callable

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage

Flow = Callable[[Array, Array], Array]
"""Any method with the signature of `optical_flow`."""


def optical_flow(source: Array, target: Array) -> Array:
    """(H, W, 2): where each pixel of the RGB `source` went, as x and y offsets. OpenCV's DIS."""
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (source, target))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return dis.calc(first, second, None)  # type: ignore[call-overload]


def moved_ious(source: LabelImage, flow: Array, target: LabelImage) -> Array:
    """`[a, b]`: the IoU of mask a, moved along the flow, with mask b. Background is left out."""
    rows, columns = np.nonzero(source)
    to_rows = np.rint(rows + flow[rows, columns, 1]).astype(int).clip(0, source.shape[0] - 1)
    to_columns = np.rint(columns + flow[rows, columns, 0]).astype(int).clip(0, source.shape[1] - 1)
    # Pixels of one mask that land on one spot count once.
    landed = np.unique(
        source[rows, columns].astype(np.int64) * source.size
        + to_rows * source.shape[1]
        + to_columns
    )
    ids, spots = np.divmod(landed, source.size)
    shared = np.zeros((int(source.max()) + 1, int(target.max()) + 1))
    np.add.at(shared, (ids, target.ravel()[spots]), 1)
    union = shared.sum(axis=1, keepdims=True) + np.bincount(target.ravel()) - shared
    result = shared / np.maximum(union, 1)
    result[0] = result[:, 0] = 0
    return result
