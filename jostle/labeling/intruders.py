"""Tell what reaches into the view, such as an arm or a hand, from what lies on the table."""

from collections.abc import Collection, Sequence

import numpy as np

from jostle.core.arrays import Mask
from jostle.labeling.preprocessing import Shot
from jostle.tracking.clustering import Grouping
from jostle.vision.masks import at_border, erode

_BORDER_PX = 4
_FLOATING_M = 0.08
_AT_REST = 0.2
"""The cost of staying, below which a group is where it was."""


def find_intruders(grouping: Grouping, shots: Sequence[Shot]) -> set[int]:
    """Groups that lead out of the image and float or never rest, and all that hangs on them."""
    seen, count = grouping.seen, len(grouping.groups)
    stays = seen.shares()[..., 0]
    stepped = np.column_stack([seen.frame > 0, seen.frame < len(shots) - 1])
    rests = np.bincount(seen.group, seen.area * ((stays < _AT_REST) & stepped).any(axis=1), count)
    restless = rests < 0.1 * grouping.sizes()
    reaching = np.zeros(count)
    for frame, shot in enumerate(shots):
        labels = grouping.labels(frame)
        for group in at_border(labels, _BORDER_PX):
            mask = labels == group
            if restless[group] or _floats(shot, mask):
                reaching[group] += mask.sum()
    found = reaching > 0.5 * grouping.sizes()
    evidence = grouping.evidence()
    pairs = evidence.pairs[(evidence.seam > 2) & (evidence.parted < 0.5)]
    spans = np.bincount(seen.group, None, count)
    while True:
        hanging = found[pairs[:, ::-1]] & restless[pairs] & ~found[pairs]
        hanging &= spans[pairs] <= spans[pairs[:, ::-1]]
        if not hanging.any():
            return set(np.flatnonzero(found).tolist())
        found[pairs[hanging]] = True


def intruding_patches(grouping: Grouping, intruders: Collection[int]) -> Mask:
    """By name. Fingertips that the segmenter gave to an object still run on from the hand."""
    records = grouping.history.records
    found = np.isin(grouping.groups, list(intruders))
    fleeting = np.bincount(np.concatenate([each.patches.names for each in records])) == 1
    seams = np.concatenate([each.seams for each in records])
    lengths, creases, _ = np.concatenate([each.seam_sums for each in records]).T
    smooth = seams[creases < 0.4 * lengths]
    while (reached := found[smooth[:, ::-1]] & fleeting[smooth] & ~found[smooth]).any():
        found[smooth[reached]] = True
    return found


def _floats(shot: Shot, mask: Mask) -> bool:
    heights = shot.table.points(shot.frame)[erode(mask, 1) & (shot.frame.depth > 0), 2]
    return len(heights) > 0 and bool(np.quantile(heights, 0.02) > _FLOATING_M)
