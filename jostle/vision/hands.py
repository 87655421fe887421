"""Choose among the stills of a video: those with no hand or arm in view, and each scene once."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import at_border, connected, dilate
from jostle.vision.stills import changes, is_significant, nearer, opened

_RAISED_M, _FLOATING_M = 0.012, 0.1
_BORDER_PX, _WIDE_PX = 2, 5
_DEEP = 0.25
"""This share of the image's shorter side is farther in than an object that its edge cuts."""


def choose_stills(thumbnails: Sequence[Frame], lengths: Sequence[int]) -> list[int]:
    """Give the indices to keep. Of neighbours that show one scene, the longest stays."""
    kept = [index for index, each in enumerate(thumbnails) if (each.depth > 0).mean() > 0.02]
    if not kept:
        return []
    detector = _HandDetector([thumbnails[index].depth for index in kept])
    while True:
        scenes: list[int] = []
        for index in kept:
            if not scenes or is_significant(changes(thumbnails[scenes[-1]], thumbnails[index])):
                scenes.append(index)
            elif lengths[index] > lengths[scenes[-1]]:
                scenes[-1] = index
        stills, kept = [thumbnails[index] for index in scenes], []
        for at, index in enumerate(scenes):
            neighbours = stills[max(at - 1, 0) : at] + stills[at + 1 : at + 2]
            if not detector.has_hand(stills[at], neighbours):
                kept.append(index)
        if kept == scenes:
            return kept


class _HandDetector:
    def __init__(self, depths: Sequence[Array]) -> None:
        self._background = reduce(np.maximum, depths)
        usual = np.mean([depth > 0 for depth in depths], axis=0) > 0.5
        # Wide blind margins count as outside the image.
        blind = connected(opened(~usual, _WIDE_PX))
        outside = np.pad(np.isin(blind, at_border(blind, _BORDER_PX)), 1, constant_values=True)
        self._edge = dilate(outside, _BORDER_PX)[1:-1, 1:-1]
        self._inner = ~dilate(outside, round(_DEEP * min(blind.shape)))[1:-1, 1:-1]

    def has_hand(self, thumbnail: Frame, neighbours: Sequence[Frame]) -> bool:
        """An object at the image's edge leads out of it too, but it is low, or short, or stays."""
        if not neighbours:
            return False
        depth = thumbnail.depth
        new = self._entering(depth, reduce(np.maximum, [each.depth for each in neighbours]))
        persistent = self._entering(depth, self._background)
        if not new.any() and not persistent.any():
            return False
        changed = [changes(thumbnail, each) for each in neighbours]
        if new.any():
            only_news = any(not is_significant(each & ~dilate(new, 4)) for each in changed)
            return only_news or self._floats(depth, new) or bool((new & self._inner).any())
        # A forearm may stay where it is from one pause to the next, while its hand moves.
        restless = all(is_significant(each & dilate(persistent, 1)) for each in changed)
        return restless and self._floats(depth, persistent)

    def _entering(self, depth: Array, behind: Array) -> Mask:
        """Mask what is before `behind` and leads out of the image, or is too near to measure."""
        lost = opened((depth == 0) & (behind > 0), _WIDE_PX)
        raised = opened(nearer(depth, behind, _RAISED_M * np.maximum(behind, 1) ** 2), 2) | lost
        islands = connected(dilate(raised, 1))
        return np.isin(islands, islands[raised & self._edge]) & raised

    def _floats(self, depth: Array, entering: Mask) -> bool:
        gaps = (self._background - depth)[entering & self._edge]
        return len(gaps) > 0 and bool(np.median(gaps) > _FLOATING_M)
