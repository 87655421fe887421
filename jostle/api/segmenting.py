"""Segment frames that a user's program made."""

import os
import warnings
from dataclasses import dataclass

from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation, Segmenter
from jostle.storage.models import loading
from jostle.vision.checks.frames import check_frames
from jostle.vision.table import with_table


@dataclass(frozen=True)
class FrameSegmenter:
    _segmenter: Segmenter

    def segment(self, frame: Frame) -> Segmentation:
        """Find a frame's objects. Wrong input, such as unaligned depth, raises its cause."""
        check_frames([frame := with_table(frame.checked())])
        found = self._segmenter.segment(frame)
        if found.doubt:
            warnings.warn(f"objects may be missing or wrong: {found.doubt}", stacklevel=2)
        return found


def load_segmenter(
    model: str | os.PathLike[str] = "msmformer", zoom: bool = False
) -> FrameSegmenter:
    """Load a model folder, a store (its current model), `msmformer`, `maskrcnn` or `depth`.

    `zoom` adds MSMFormer's zoom-in stage. Neither Ray nor PyBullet is imported.
    """
    return FrameSegmenter(loading.load_segmenter(model, zoom))
