"""The questions that an episode has not yet answered about its groups."""

from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array
from jostle.tracking.affinity import Evidence, ramp
from jostle.tracking.clustering import Grouping

_SURELY_TWO = -3.5
"""A kinship that the segmenter and the shape of a seam cannot reach without motion or a gap."""
_SURELY_ONE = 1.8
_MIXED = -0.5
PART = 0.2
"""A piece that is a smaller share of a whole than this hardly changes it."""
_OBJECT_PX = 900
"""But one this large may be an object that is lost in it."""
_MIN_PX = 150


@dataclass(frozen=True, eq=False)
class Question:
    """Are two sides one object?"""

    groups: tuple[int, int]
    """The smaller first. They are the same if the sides have been joined."""
    sides: tuple[Array, Array]
    """The names of their patches."""
    margin: float
    """By how much the evidence bears out the present answer, in log odds. Below 0 is doubt."""
    share: float
    """The smaller side's share of both."""

    @property
    def joined(self) -> bool:
        return self.groups[0] == self.groups[1]


def questions(grouping: Grouping) -> list[Question]:
    """Of every two groups that meet, and of every join that made a group what it is."""
    peaks, evidence = grouping.peaks(), grouping.evidence().of_wholes()
    members = grouping.members()
    # Two things that only touch the same third are seldom one.
    margins = _SURELY_TWO - evidence.kinship + 1.5 * (evidence.seam < 2)
    # One step apart proves little about two that also moved together and never parted.
    mixed = (evidence.together > 0.9) & (evidence.apart < 1.4) & (evidence.parted < 0.1)
    margins = np.where(mixed, np.minimum(margins, _MIXED), margins)
    found = []
    for pair, margin in zip(evidence.pairs, margins, strict=True):
        small, large = map(int, pair[np.argsort(peaks[pair], kind="stable")])
        if peaks[small] > _MIN_PX:
            share = float(peaks[small] / peaks[pair].sum())
            sides = members[small], members[large]
            found.append(Question((small, large), sides, float(margin), share))
    for join in grouping.joins:
        group, other = (int(np.bincount(grouping.groups[side]).argmax()) for side in join.sides)
        share = join.smaller_px / float(peaks[group])
        if group == other and (share > PART or join.smaller_px > _OBJECT_PX):
            found.append(Question((group, group), join.sides, _margin(join.evidence), share))
    return found


def _margin(evidence: Evidence) -> float:
    """Where a fold and a change of colour fall together, only motion can vouch for a join."""
    sharp = ramp(evidence.crease, 0.2, 0.4) * ramp(evidence.contrast, 0.7, 0.95)
    proof = np.minimum(evidence.together, 3) * (1 - ramp(evidence.slips, 0.1, 0.4))
    margin = float(evidence.kinship - _SURELY_ONE - 1.2 * sharp + proof)
    # A ball in a bowl goes wherever the bowl goes, and may slip only once.
    return min(margin, _MIXED) if evidence.apart > 0.7 and evidence.crease > 0.3 else margin
