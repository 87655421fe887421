"""What moved between two frames, by colour and depth alone. No label or model has a say in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import at_border, connected, dilate
from jostle.vision.points import resize_exact, resize_frame
from jostle.vision.stills import THUMBNAIL_PX, changes, nearer

_STEP_IN_DEPTH_M = 0.006
_MOSTLY, _HARDLY = 0.6, 0.1
_BORDER_PX = 4


@dataclass(frozen=True, eq=False)
class ChangeMasks:
    """These say what became of each pixel of a frame by the time of another, at thumbnail size.

    One that something came to hide has neither moved nor stayed.
    """

    moved: Mask
    stayed: Mask
    vacated: Mask
    """These pixels moved and laid bare something farther off, so they are not of the table."""
    leads_out: Mask
    """These changes reach the image's edge, as those of an arm or of the camera's own motion do."""

    @classmethod
    def between(cls, frame: Frame, other: Frame) -> Self:
        scale = min(1.5 * THUMBNAIL_PX / max(frame.depth.shape), 1)
        a, b = resize_frame(frame, scale), resize_frame(other, scale)
        changed = changes(a, b)
        islands = connected(dilate(changed, 1))
        leads_out = np.isin(islands, at_border(islands, _BORDER_PX))
        return cls(
            moved=changed & ~nearer(b.depth, a.depth, _STEP_IN_DEPTH_M),
            stayed=~changed,
            vacated=changed & nearer(a.depth, b.depth, _STEP_IN_DEPTH_M),
            leads_out=leads_out,
        )

    def movers(self, ids: LabelImage) -> set[int]:
        """Find the ids that moved while another stayed. If none did, the camera may have moved."""
        moved, stayed = (each[1:] for each in self._counts(ids))
        seen = moved + stayed
        if not (moved < _HARDLY * seen).any():
            return set()
        return set((np.flatnonzero(moved > _MOSTLY * seen) + 1).tolist())

    def contradictions(self, masks: LabelImage) -> int:
        """Count the pixels that went against most of their mask, or left and had no mask."""
        moved, stayed = self._counts(masks)
        unmasked = self.vacated & ~self.leads_out & (resize_exact(masks, self.moved.shape) == 0)
        return int(np.minimum(moved, stayed)[1:].sum() + unmasked.sum())

    def _counts(self, ids: LabelImage) -> tuple[Array, Array]:
        small, count = resize_exact(ids, self.moved.shape), int(ids.max()) + 1
        moved = np.bincount(small[self.moved], minlength=count)
        stayed = np.bincount(small[self.stayed], minlength=count)
        return moved, stayed
