"""What the camera says of earlier grasps: whether one took its object, and whether to try again."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.grasping.candidates import GraspPlan

_CHANGE_M = 0.006
_SAME_SPOT_M = 0.02
_SAME_LINE = np.cos(np.radians(35))


def is_gone(mask: Mask, before: Frame, after: Frame) -> bool:
    """Return whether the camera now sees past where the object was."""
    return _share(after.depth - before.depth > 0.004, mask, before, after) > 0.4


@dataclass(frozen=True, eq=False)
class Failure:
    grasp: GraspPlan
    before: Frame

    def stands(self, now: Frame) -> bool:
        """Return whether the object is still as it was at this failure."""
        moved = np.abs(now.depth - self.before.depth) > _CHANGE_M
        return _share(moved, self.grasp.target.mask, self.before, now) < 0.3


def avoiding(grasps: list[GraspPlan], failures: list[Failure], now: Frame) -> list[GraspPlan]:
    """Drop the grasps that repeat a failure, and lower the quality of those near one."""
    for failed in (failure.grasp for failure in failures if failure.stands(now)):
        grasps = [
            replace(grasp, quality=grasp.quality * (1 - 0.7 * np.exp(-gap / 0.04)))
            for grasp in grasps
            if (gap := np.linalg.norm(grasp.position - failed.position)) > _SAME_SPOT_M
            or abs(grasp.rotation[:, 1] @ failed.rotation[:, 1]) < _SAME_LINE
        ]
    return grasps


def _share(changed: Array, mask: Mask, before: Frame, after: Frame) -> float:
    seen = mask & (before.depth > 0) & (after.depth > 0)
    return float(changed[seen].sum() / max(seen.sum(), 1))
