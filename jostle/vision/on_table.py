"""Keep the objects that are on the table, for the parts of Jostle that work on nothing else."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jostle.core.arrays import Mask
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation, Segmenter
from jostle.vision.masks import erode
from jostle.vision.points import resize_exact, resize_frame
from jostle.vision.table import Table, find_table, missing_support, with_table

_GRID_PIXELS = 160 * 120
_MIN_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class TableFilter:
    frame: Frame
    table: Table

    def __call__(self, found: Segmentation) -> Segmentation:
        """Drop the floor's pixels, and each mask that is not a fifth over the table's top."""
        pixels = np.flatnonzero((found.labels > 0) & ~self._floor)
        ids, count = found.labels.ravel()[pixels], len(found.scores) + 1
        over = np.bincount(ids, self._over_table.ravel()[pixels], count)
        kept = over > _MIN_SHARE * np.bincount(ids, minlength=count)
        return replace(found, labels=found.labels * ~self._floor).only(kept[1:])

    @cached_property
    def _over_table(self) -> Mask:
        frame = self.frame
        small = resize_frame(frame, min((_GRID_PIXELS / frame.depth.size) ** 0.5, 0.5))
        return resize_exact(self.table.over(small, self.table.points(small)), frame.depth.shape)

    @cached_property
    def _floor(self) -> Mask:
        """Depth is a pixel or two out at edges, so the floor counts only where there is more."""
        return erode((self.frame.depth > 0) & (self.table.heights(self.frame) < -0.05), 1)


@dataclass(frozen=True)
class OnTable:
    """This segmenter leaves out what another finds on shelves, on the floor or in the room,
    and what has too little depth to say where it is."""

    segmenter: Segmenter

    def segment(self, frame: Frame) -> Segmentation:
        found, table = self.segmenter.segment(frame := with_table(frame)), find_table(frame)
        found = replace(found, doubt=found.doubt or missing_support(frame, table))
        if table is None:
            return found.only(np.zeros(len(found.scores), bool))
        return TableFilter(frame, table)(found)
