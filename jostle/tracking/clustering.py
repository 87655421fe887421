"""Agglomerative clustering of superpixels ("patches") into objects, the surest pairs first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from jostle.core.arrays import Array, LabelImage
from jostle.tracking.affinity import Evidence, Sightings, weigh
from jostle.tracking.history import History

_LEVELS = (2.6, 2.2, 1.7, 1.2, 0.6, 0.0)
_SIZEABLE_PX = 400
_CRUMB = 0.15
"""A group this small beside another hardly changes it, so many may join it at once."""


@dataclass(frozen=True, eq=False)
class Join:
    """Two sizeable groups that became one: where to cut, if it is two objects after all."""

    sides: tuple[Array, Array]
    """The names of their patches."""
    smaller_px: float
    evidence: Evidence


class Grouping:
    def __init__(self, history: History) -> None:
        self.history = history
        self.joins: list[Join] = []
        self._motions = np.stack([record.motions for record in history.records])
        self._start(np.arange(history.names))

    def _start(self, groups: Array) -> None:
        records = self.history.records
        self.groups = np.arange(len(groups))
        """The group of each patch, by name. A group is named after one of its patches."""
        self.seen = Sightings.of(self.history)
        self._pairs = np.concatenate([record.seams for record in records])
        self._seam_sums = np.concatenate([record.seam_sums for record in records])
        self.unite(groups)

    def labels(self, frame: int) -> LabelImage:
        """(H, W): each pixel's group."""
        patches = self.history.records[frame].patches
        return self.groups[patches.names][patches.image]

    def members(self) -> dict[int, Array]:
        """The names of each group's patches."""
        order = np.argsort(self.groups, kind="stable")
        groups, firsts = np.unique(self.groups[order], return_index=True)
        return dict(zip(groups.tolist(), np.split(order, firsts[1:]), strict=True))

    def sizes(self) -> Array:
        """Each group's area, summed over the frames."""
        return np.bincount(self.seen.group, self.seen.area, len(self.groups))

    def peaks(self) -> Array:
        """Each group's largest area in one frame."""
        peaks = np.zeros(len(self.groups), np.float32)
        np.maximum.at(peaks, self.seen.group, self.seen.area)
        return peaks

    def detected(self) -> Array:
        """The share of each group that the segmenter saw."""
        missed = np.bincount(self.seen.group, self.seen.detections[:, 0], len(self.groups))
        return 1 - missed / np.maximum(self.sizes(), 1)

    def evidence(self) -> Evidence:
        """About every two groups that ever meet."""
        return weigh(self.seen, self._pairs, self._seam_sums, self._motions)

    def merge(self) -> None:
        """Until no two groups are more likely one object than two."""
        for level in _LEVELS:
            self._merge_above(level)
        self._introduce()
        self._merge_above(0.0)

    def unite(self, groups: Array) -> None:
        """Make each group `g` part of `groups[g]`."""
        self.groups, self.seen = groups[self.groups], self.seen.regrouped(groups)
        pairs = np.sort(groups[self._pairs], axis=1)
        kept = pairs[:, 0] != pairs[:, 1]
        keys, seam = np.unique(pairs[kept] @ (1 << 32, 1), return_inverse=True)
        self._pairs = np.column_stack(np.divmod(keys, 1 << 32))
        self._seam_sums = np.column_stack(
            [np.bincount(seam, each, len(keys)) for each in self._seam_sums[kept].T]
        )

    def unite_pairs(self, pairs: Sequence[tuple[int, int]]) -> None:
        count = len(self.groups)
        ends = np.reshape(pairs, (-1, 2)).astype(int).T
        graph = sparse.coo_array((np.ones(len(pairs)), ends), (count, count))
        self.unite(_named(sparse.csgraph.connected_components(graph, directed=False)[1]))

    def regroup(self, groups: Array) -> None:
        """Give every patch a group anew. Unlike `unite`, this can take a group apart."""
        self._start(_named(groups))
        self._introduce()

    def _introduce(self) -> None:
        """Pair groups that share an island without meeting: something may lie across an object."""
        seen, pairs = self.seen, [self._pairs]
        places = seen.frame * seen.islands.shape[1] + seen.islands.argmax(axis=1)
        order = np.argsort(places, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(places[order])) + 1):
            pairs.append(seen.group[rows][np.column_stack(np.triu_indices(len(rows), 1))])
        self._pairs = np.concatenate(pairs)
        missing = len(self._pairs) - len(self._seam_sums)
        self._seam_sums = np.pad(self._seam_sums, ((0, missing), (0, 0)))
        self.unite(np.arange(len(self.groups)))

    def _merge_above(self, level: float) -> None:
        while len(self._pairs):
            evidence, sizes = self.evidence(), self.sizes()
            kinship = evidence.kinship
            peaks = self.peaks()
            best = np.full(len(sizes), -np.inf)
            np.maximum.at(best, self._pairs, kinship[:, None])
            flipped = sizes[self._pairs[:, 0]] > sizes[self._pairs[:, 1]]
            ordered = np.where(flipped[:, None], self._pairs[:, ::-1], self._pairs)
            ready = np.flatnonzero((kinship > level) & (kinship >= best[ordered[:, 0]] - 0.2))
            if not len(ready):
                return
            into, grew, members = np.arange(len(sizes)), set(), self.members()
            for index in ready[np.argsort(-kinship[ready], kind="stable")]:
                small, large = ordered[index]
                crumb = sizes[small] < _CRUMB * sizes[large]
                if into[small] != small or into[large] != large or small in grew:
                    continue
                if crumb or large not in grew:
                    into[small] = large
                    grew.add(large)
                    if (smaller := min(peaks[small], peaks[large])) > _SIZEABLE_PX:
                        sides = members[small], members[large]
                        self.joins.append(Join(sides, float(smaller), evidence[index]))
            self.unite(into)


def _named(parts: Array) -> Array:
    """Each part is named after its first member."""
    _, firsts, which = np.unique(parts, return_index=True, return_inverse=True)
    return firsts[which]
