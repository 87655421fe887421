"""The one interface that every segmenter has."""

from dataclasses import dataclass
from typing import Protocol

from jostle.core.arrays import Array, LabelImage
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


class Segmenter(Protocol):
    def segment(self, frame: Frame) -> Segmentation:
        """Find the objects that stand on the table. Needs no camera pose."""
