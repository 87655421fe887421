"""The one interface that every segmenter has."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The objects in one frame."""

    labels: LabelImage
    """The labels have the frame's size, and the ids 1 to N with none missing."""
    scores: Array
    """The scores are (N,) confidences from 0 to 1; `scores[i]` belongs to id `i + 1`."""
    doubt: str | None = None
    """This says why the labels are unreliable, if so. Then the table may only seem bare."""

    def only(self, kept: Mask) -> Self:
        """Keep the objects that these (N,) flags mark, and number them from 1 again."""
        ids = np.append(0, np.cumsum(kept) * kept).astype(np.uint16)
        return replace(self, labels=ids[self.labels], scores=self.scores[kept])


class Segmenter(Protocol):
    def segment(self, frame: Frame) -> Segmentation:
        """Find the objects in view. Needs no camera pose."""
