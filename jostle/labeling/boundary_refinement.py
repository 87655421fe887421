"""Boundary refinement: lay the edges of labels on the edges of the colour image."""

import cv2
import numpy as np
from scipy import ndimage

from jostle.core.arrays import Array, LabelImage
from jostle.tracking.parameters import PARAMETERS
from jostle.vision.masks import area_scale
from jostle.vision.points import window_around


def snapped(labels: LabelImage, color: Array) -> LabelImage:
    """Each pixel near an edge goes to the side whose nearby colour it is most like."""
    if not labels.any():
        return labels
    scale = max(area_scale(labels.shape) ** 0.5, 0.5)
    window = window_around(labels > 0, round(5 * PARAMETERS.edge_reach_px * scale))
    result = labels.copy()
    result[window] = _moved(labels[window], color[window].astype(np.float32), scale)
    return result


def _moved(labels: LabelImage, color: Array, scale: float) -> LabelImage:
    margin = round(4 * PARAMETERS.edge_reach_px * scale)
    result, best = labels.copy(), np.full(labels.shape, np.inf, np.float32)
    whole = tuple(slice(0, side) for side in labels.shape)
    for label, box in enumerate([whole, *ndimage.find_objects(labels)]):
        if box is None:
            continue
        near = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)
        mask = (labels[near] == label).astype(np.uint8)
        inside, outside = (
            cv2.distanceTransform(each, cv2.DIST_L2, 3) / scale for each in (mask, 1 - mask)
        )
        # The rim may be wrong, so the colour is learned from further in.
        weight = np.minimum(inside / PARAMETERS.edge_reach_px, 1) ** 3
        stack = cv2.merge([color[near], mask.astype(np.float32)]) * weight[..., None]
        sums = cv2.GaussianBlur(stack, (0, 0), PARAMETERS.edge_reach_px * scale)
        rest = color[near] - sums[..., :3] / (sums[..., 3:] + 1e-9)
        unlike = np.log1p(
            np.einsum("hwc,hwc->hw", rest, rest) / (2 * PARAMETERS.min_color_tolerance_levels) ** 2
        )
        cost = cv2.GaussianBlur(unlike, (3, 3), 0.6) + PARAMETERS.edge_cost_per_px * (
            outside - np.minimum(inside, 2 * PARAMETERS.edge_reach_px)
        )
        won = (cost < best[near]) & (outside <= PARAMETERS.edge_reach_px)
        result[near][won], best[near][won] = label, cost[won]
    return result
