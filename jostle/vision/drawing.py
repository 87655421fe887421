"""Pictures of labels, for people to look at."""

import colorsys
import math

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.vision.masks import edges

COLORS = 255 * np.array([colorsys.hsv_to_rgb(i * 0.618034 % 1, 0.9, 1) for i in range(34)])


def draw_labels(color: Array, labels: LabelImage, unsure: Mask | None = None) -> Array:
    """Tint and outline each object in its id's colour, and hatch unsure pixels in white."""
    opacity = (labels > 0) * np.where(edges(labels), 1.0, 0.4)
    picture = color + opacity[..., None] * (COLORS[labels % len(COLORS)] - color)
    if unsure is not None:
        picture[unsure & (np.indices(labels.shape).sum(axis=0) % 6 == 0)] = 255
    return picture.astype(np.uint8)


def contact_sheet(pictures: list[Array], columns: int = 4, width: int = 480) -> Array:
    """Lay out pictures of one size in rows."""
    height = round(width * pictures[0].shape[0] / pictures[0].shape[1])
    sheet = np.zeros((math.ceil(len(pictures) / columns) * height, columns * width, 3), np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        tile = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        sheet[top : top + height, left : left + width] = tile
    return sheet
