"""Make a frame safe for a trainer that knows no ignore marker, by painting over what is unsure."""

from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import area_scale, dilate, edges
from jostle.vision.points import window_around

GREY = 114
"""YOLO pads its images with this grey, which is near the mean of ImageNet's."""
_EDGE_PX = 3
"""A band that reaches no farther to either side of an outline, at 640x480, is a thin edge."""


@dataclass(frozen=True, eq=False)
class Blanking:
    ids: LabelImage
    """These are the sure objects, without their blanked parts."""
    blank: Mask

    @classmethod
    def of(cls, ids: LabelImage, unsure: Mask) -> Blanking:
        """All that is unsure is blanked, but for thin edges of sure objects, which keep their ids.

        An object that is mostly unsure goes whole. Blanking an edge would draw the label into the
        image, where a model would learn to read it.
        """
        blank, kept = np.zeros(ids.shape, bool), ids.copy()
        if not unsure.any():
            return cls(kept, blank)
        reach = max(round(_EDGE_PX * area_scale(ids.shape) ** 0.5), 1)
        objects = ids > 0
        window = window_around(unsure | objects, 2 * reach + 2)
        ids, unsure, objects = ids[window], unsure[window], objects[window]
        inner = ~dilate(edges(ids), reach - 1)
        gone = unsure & dilate(unsure & inner, 2 * reach)
        doubted = _mostly_unsure(ids[objects], unsure[objects], inner[objects], gone[objects])
        if doubted.any():
            dropped = np.isin(ids, np.flatnonzero(doubted), kind="sort")
            ids = ids * ~dropped
            gone |= dropped | (unsure & ~dilate(edges(ids), reach - 1))
        blank[window], kept[window] = gone, ids * ~gone
        return cls(kept, blank)

    @property
    def leaves_nothing(self) -> bool:
        """It is true if there may be objects, and none is sure."""
        return bool(self.blank.any() and not self.ids.any())


def paint_over(frame: Frame, blank: Mask) -> None:
    """Paint the masked pixels grey and take away their depth, in place."""
    pixels = np.divmod(np.flatnonzero(blank), blank.shape[1])
    frame.color[pixels], frame.depth[pixels] = GREY, 0


def _mostly_unsure(ids: Array, unsure: Mask, inner: Mask, gone: Mask) -> Mask:
    """Say which ids are mostly unsure. Edges alone do not count against one with an inside."""
    area = np.bincount(ids, minlength=1)

    def count(mask: Mask) -> Array:
        return np.bincount(ids[mask], minlength=len(area))

    inside = count(inner)
    mostly = np.where(inside > 0, 2 * count(inner & unsure) > inside, 2 * count(unsure) > area)
    return mostly | (2 * count(gone) > area)
