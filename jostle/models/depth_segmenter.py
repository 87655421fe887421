"""The baseline that needs no weights: connected surfaces above the table."""

import cv2
import numpy as np

from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.vision.masks import area_scale, renumbered, without_small
from jostle.vision.table import find_table, missing_support


class DepthSegmenter:
    """Touching objects stay one, unless a step in depth parts them."""

    def segment(self, frame: Frame) -> Segmentation:
        frame = frame.checked()
        labels = np.zeros(frame.depth.shape, np.uint16)
        if (table := find_table(frame)) is not None:
            points = table.points(frame)
            heights = cv2.medianBlur(points[..., 2].copy(), 3)
            raised = table.over(frame, points) & (heights > 0.005 + 0.004 * frame.depth**2)
            # Holes take no part: speckle would otherwise cut every object to pieces.
            kernel = np.ones((3, 3), np.uint8)
            nearest = cv2.erode(np.where(frame.depth > 0, frame.depth, np.inf), kernel)
            step = cv2.dilate(frame.depth, kernel) - nearest > 0.02 * frame.depth
            _, regions = cv2.connectedComponents((raised & ~step).astype(np.uint8), connectivity=4)
            labels = renumbered(without_small(regions, 300 * area_scale(regions.shape)))
            labels = np.where(raised & (labels == 0), cv2.dilate(labels, kernel), labels)
        return Segmentation(labels, np.ones(int(labels.max())), missing_support(frame, table))
