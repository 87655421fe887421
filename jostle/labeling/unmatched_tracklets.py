"""Explain an unmatched tracklet ("orphan") by a merge (`adopt`) or a split (`claim`)."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.labeling.mask_propagation import Carrier
from jostle.labeling.preprocessing import Shot
from jostle.labeling.tracklet_endpoints import Break
from jostle.tracking.affinity import ramp
from jostle.tracking.clustering import Grouping

_LEAST_CLAIM_PX = 400


class Orphan(NamedTuple):
    lost: Break
    covered: Array
    """How much of each patch in the frame beyond its mask was carried to."""


def share_landed(grouping: Grouping, lost: Break, covered: Array) -> Array:
    """The share of a carried mask that each group got."""
    names = grouping.history.records[lost.beyond].patches.names
    counts = np.bincount(grouping.groups[names], covered, len(grouping.groups))
    return counts / max(counts.sum(), 0.5 * lost.area)


def adopt(
    grouping: Grouping, orphans: Sequence[Orphan], taken: Collection[int]
) -> tuple[list[Orphan], Mask]:
    """Merge each orphan with a neighbour that moved in the same step, if it may be a part of it.

    That is a guess. Returns the orphans that are left, and the patches of the smaller side of each
    merge, by name.
    """
    evidence, seen = grouping.evidence().of_wholes(), grouping.seen
    kinship, stays = evidence.kinship, seen.shares()[..., 0]
    pairs, rest = [], []
    for lost, covered in orphans:
        own, side = grouping.groups[lost.group], int(lost.beyond > lost.frame)
        carried = share_landed(grouping, lost, covered)
        best, parent = 0.0, None
        for index in np.flatnonzero((evidence.pairs == own).any(axis=1)):
            other = int(evidence.pairs[index].sum() - own)
            rows = seen.rows(other)
            moved = ramp(stays[rows, side][seen.frame[rows] == lost.frame].sum(), 0.2, 0.45)
            gone = side and seen.area_of(other, lost.beyond) == 0
            # The step that lost it may itself have looked like the two moving apart.
            sure = ramp(carried[other], 0.5, 0.8) * (evidence.apart[index] < 0.8)
            support = 1.0 + 2.5 * carried[other] + 4 * sure + gone * (1.5 + (lost.frame in taken))
            odds = kinship[index] + lost.moved * moved * support
            if odds > best:
                best, parent = odds, other
        if parent is None:
            rest.append(Orphan(lost, covered))
        else:
            pairs.append((int(own), parent))
    peaks = grouping.peaks()
    guessed = np.isin(grouping.groups, [min(pair, key=peaks.item) for pair in pairs])
    grouping.unite_pairs(pairs)
    return rest, guessed


def claim(
    grouping: Grouping, orphans: Sequence[Orphan], shots: Sequence[Shot], carrier: Carrier
) -> Mask:
    """Split an orphan's part off a mask that, in the frame beyond, holds two objects.

    Returns the patches that changed hands, by name.
    """
    groups, records = grouping.groups.copy(), grouping.history.records
    for lost, covered in orphans:
        own, carried = grouping.groups[lost.group], share_landed(grouping, lost, covered)
        host = int(carried[1:].argmax()) + 1
        hidden = grouping.seen.area_of(int(own), lost.beyond) < 0.1 * lost.area
        if carried[host] < 0.4 or lost.area * lost.moved < _LEAST_CLAIM_PX or not hidden:
            continue
        labels, beyond = grouping.labels(lost.frame), records[lost.beyond]
        masks = np.stack([labels == own, labels == host])
        ours, theirs = carrier.carry(masks, (shots[lost.frame], shots[lost.beyond]), beyond.patches)
        names = beyond.patches.names
        # A patch that a rigid motion carried across the step is accounted for.
        free = (grouping.groups[names] == host) & ~np.isin(names, records[lost.frame].patches.names)
        won = free & (ours > np.maximum(theirs, 0.3 * beyond.area))
        # What was merely hidden behind the host would cut through its smooth surface.
        taken, kept = np.isin(beyond.seams, names[won]), grouping.groups[beyond.seams] == host
        length, crease, _ = beyond.seam_sums[(taken.sum(axis=1) == 1) & kept.all(axis=1)].sum(
            axis=0
        )
        if beyond.area[won].sum() > _LEAST_CLAIM_PX and crease >= 0.4 * length:
            groups[names[won]] = own
    changed = groups != grouping.groups
    hosts = grouping.groups
    if changed.any():
        grouping.regroup(groups)
    # Now that groups are followed across their breaks, motion may show that two are one.
    grouping.merge()
    remains = np.zeros_like(hosts)
    remains[hosts[~changed]] = grouping.groups[~changed]
    return changed & (grouping.groups != remains[hosts])
