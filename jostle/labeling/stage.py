"""The part of an episode's frames where its objects are, at the size that tracking works at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.frame import Frame
from jostle.models.inputs import working_scale
from jostle.vision.masks import area_scale
from jostle.vision.points import Window, crop_frame, resize_exact, resize_frame, window_around

_MARGIN_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Stage:
    window: Window
    frames: list[Frame]
    detections: list[LabelImage]
    pixel_share: float
    """How many of its pixels make one of a 640x480 frame's."""

    @classmethod
    def around(cls, frames: Sequence[Frame], detections: Sequence[LabelImage], zoom: int) -> Self:
        """`zoom` enlarges the stage, up to the frames' size, for a network of coarser stride."""
        height, width = detections[0].shape
        anywhere = np.logical_or.reduce([labels > 0 for labels in detections])
        window = window_around(anywhere, max(round(_MARGIN_SHARE * max(height, width)), 16))
        scale = min(
            zoom * working_scale(anywhere[window].shape), 2 * working_scale(anywhere.shape), 1
        )
        small = [resize_frame(crop_frame(frame, window), scale) for frame in frames]
        shape = small[0].depth.shape
        return cls(
            window,
            small,
            [resize_exact(labels[window], shape) for labels in detections],
            scale**2 * area_scale(anywhere.shape),
        )
