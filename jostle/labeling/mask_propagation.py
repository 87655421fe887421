"""Mask propagation by appearance across one step, where no rigid motion follows the masks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array
from jostle.core.propagator import Propagator
from jostle.labeling.preprocessing import Shot
from jostle.tracking.superpixels import Patches
from jostle.vision.flow import Flow
from jostle.vision.points import crop_frame, window_around

_REACH_PX = 90
_FLOW_SAY = 0.25
"""Against the propagator's 1. Flow often fails on a step that no rigid motion explains."""


@dataclass(frozen=True)
class Carrier:
    propagator: Propagator | None
    flow: Flow | None

    def carry(self, masks: Array, shots: Sequence[Shot], patches: Patches) -> Array:
        """(N, P): the pixels of each of the second shot's patches that each of the first shot's
        (N, H, W) masks comes to cover."""
        window = window_around(np.logical_or.reduce(masks), _REACH_PX)
        masks, owners, count = masks[:, *window], patches.image[window], len(patches.names)
        frames = [crop_frame(shot.frame, window) for shot in shots]
        covered, says = np.zeros((len(masks), count)), 0.0
        if self.propagator:
            *_, carried = self.propagator.propagate(frames, masks, shots[0].table.T_table_camera)
            covered += [np.bincount(owners[each > 0.5], None, count) for each in carried]
            says += 1
        if self.flow:
            offsets = np.rint(self.flow(frames[0].color, frames[1].color)).astype(int)
            rows, columns = np.indices(owners.shape)
            landed = owners[
                (rows + offsets[..., 1]).clip(0, owners.shape[0] - 1),
                (columns + offsets[..., 0]).clip(0, owners.shape[1] - 1),
            ]
            found = masks & (landed > 0)
            covered += [_FLOW_SAY * np.bincount(landed[each], None, count) for each in found]
            says += _FLOW_SAY
        return covered / (says or 1)
