"""Cut a crowded window into two that overlap, and stitch their segmentations together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jostle.core.segmenter import Segmentation
from jostle.vision.masks import overlaps
from jostle.vision.points import Window

_OVERLAP = 1 / 8
"""Each half reaches past the middle by this share of the side that is cut."""
_MIN_SIDE_PX = 64
"""A network needs a few cells of its coarsest stride."""


@dataclass(frozen=True)
class Halves:
    windows: tuple[Window, Window]
    axis: int
    middle: int
    """From this row or column on, the second half's labels hold."""

    @classmethod
    def of(cls, window: Window) -> Self | None:
        """Cut a window across its longer side, or give None if it is too small."""
        rows, columns = window
        axis = int(columns.stop - columns.start > rows.stop - rows.start)
        start, stop = window[axis].start, window[axis].stop
        if stop - start < 2 * _MIN_SIDE_PX:
            return None
        middle, reach = (start + stop) // 2, round(_OVERLAP * (stop - start))
        first, second = (
            (rows, part) if axis else (part, columns)
            for part in (slice(start, middle + reach), slice(middle - reach, stop))
        )
        return cls((first, second), axis, middle)

    def stitch(self, first: Segmentation, second: Segmentation) -> Segmentation:
        """Join two segmentations of the whole frame's size. Some ids may end with no pixels.

        Two masks are one object if each is mostly the other where both halves show it.
        """
        both = (first.labels > 0) & (second.labels > 0)
        count = len(first.scores)
        ids = np.r_[0, count + 1 : count + len(second.scores) + 1].astype(np.uint16)
        shared = overlaps(first.labels * both, second.labels * both)
        same = (2 * shared > shared.sum(axis=0)) & (2 * shared > shared.sum(axis=1, keepdims=True))
        ours, theirs = np.nonzero(same)
        ids[theirs] = ours
        beyond = np.indices(both.shape, sparse=True)[self.axis] >= self.middle
        labels = np.where(beyond, ids[second.labels], first.labels)
        return Segmentation(labels, np.concatenate([first.scores, second.scores]))
