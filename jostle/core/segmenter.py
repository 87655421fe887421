"""The one interface that every segmenter has."""

from dataclasses import dataclass
from typing import Protocol

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The objects in one frame."""

    labels: LabelImage
    """The frame's size, with ids 1 to N, none missing."""
    scores: Array
    """(N,) confidence from 0 to 1; `scores[i]` belongs to id `i + 1`."""
    doubt: str | None = None
    """Why the labels cannot be relied on, if so: no objects then does not mean a bare table."""


class Segmenter(Protocol):
    def segment(self, frame: Frame) -> Segmentation:
        """Find the objects that stand on the table. Needs no camera pose."""
        ...
