"""Affinity ("kinship"): the evidence that two groups of superpixels are one object."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from jostle.core.arrays import Array
from jostle.tracking.history import History


@dataclass(frozen=True, eq=False)
class Sightings:
    """One row for each group in each frame that shows it, by group and then by frame."""

    group: Array
    frame: Array
    area: Array
    detections: Array
    """(R, D): its area in each detection; 0 stands for none."""
    islands: Array
    costs: Array
    """(R, 2, K), as in a `Record`."""
    moments: Array
    """(R, 3): its centre times its area."""

    @classmethod
    def of(cls, history: History) -> Self:
        """With each patch a group of its own."""
        records = history.records

        def column(name: str) -> Array:
            return np.concatenate([getattr(record, name)[1:] for record in records])

        def spread(labels: Array) -> Array:
            table = np.zeros((len(labels), labels.max(initial=0) + 1), np.float32)
            table[np.arange(len(labels)), labels] = area
            return table

        area = column("area").astype(np.float32)
        return cls(
            np.concatenate([record.patches.names[1:] for record in records]),
            np.repeat(np.arange(len(records)), [len(record.area) - 1 for record in records]),
            area,
            spread(column("detection")),
            spread(column("island")),
            column("costs"),
            column("centre") * area[:, None],
        ).regrouped(np.arange(history.names))

    def regrouped(self, groups: Array) -> Self:
        """After each group `g` has become part of `groups[g]`."""
        keys, rows = np.unique(_keys(groups[self.group], self.frame), return_inverse=True)
        ones = np.ones(len(rows), np.float32)
        adder = sparse.csr_array((ones, (rows, np.arange(len(rows)))), (len(keys), len(rows)))
        columns = [getattr(self, field.name) for field in fields(self)[2:]]
        sums = [
            (adder @ each.reshape(len(rows), np.prod(each.shape[1:], dtype=int))).reshape(
                len(keys), *each.shape[1:]
            )
            for each in columns
        ]
        return type(self)(*np.divmod(keys, 1 << 32), *sums)

    def rows(self, group: int) -> slice:
        return slice(*np.searchsorted(self.group, (group, group + 1)))

    def area_of(self, group: int, frame: int) -> float:
        rows = self.rows(group)
        return float(self.area[rows][self.frame[rows] == frame].sum())

    def shared(self, pairs: Array) -> tuple[Array, Array, Array]:
        """For each frame that shows both of one of the (N, 2) pairs: that pair, and both rows."""
        firsts = np.searchsorted(self.group, pairs)
        counts = np.searchsorted(self.group, pairs, "right") - firsts
        each, briefer = np.arange(len(pairs)), counts.argmin(axis=1)
        first, count = firsts[each, briefer], counts[each, briefer]
        pair = np.repeat(each, count)
        rows = np.arange(len(pair)) + np.repeat(first - np.cumsum(count) + count, count)
        keys = _keys(self.group, self.frame)
        wanted = _keys(pairs[each, 1 - briefer][pair], self.frame[rows])
        others = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = keys[others] == wanted
        return pair[found], rows[found], others[found]

    def shares(self) -> Array:
        """(R, 2, K): the cost of each motion, a pixel."""
        return self.costs / self.area[:, None, None]

    def stirred(self) -> Array:
        """(R, 2), from 0 to 1: did it move in the step before, and in the step after?"""
        shares = self.shares()
        return ramp(shares[..., 0] - np.minimum(shares.min(axis=2), 0.4), 0.08, 0.2)


def _keys(groups: Array, frames: Array) -> Array:
    return (groups.astype(np.int64) << 32) + frames


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each field has an entry for each pair of groups."""

    pairs: Array
    as_one: Array
    """From -1, if the segmenter always saw two, to 1, if it always saw one."""
    together: Array
    """Steps in which one rigid motion moved both. A turn counts more than a straight shove."""
    apart: Array
    """Steps that no one motion explains."""
    ruled_out: Array
    """Whether in some step a rigid motion moved one, and would put the other, which no motion fits,
    where it is seen not to be. So it is with a thing that is put down beside another."""
    parted: Array
    """The share of frames in which the table shows all the way between them."""
    crease: Array
    """From 0 to 1, along the seam between them."""
    contrast: Array
    seam: Array
    """Its length in pixels, in the mean frame."""

    def __getitem__(self, which: Array | int) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def of_wholes(self) -> Self:
        """With `ruled_out` as a step apart. Not for patches, which may fit a motion by chance."""
        return replace(self, apart=np.maximum(self.apart, self.ruled_out))

    @property
    def slips(self) -> Array:
        """`apart`, but one such step among many together was more likely fitted badly."""
        outweighed = ramp(self.together, 2.2, 3.2) * (1 - ramp(self.apart, 1.0, 1.4))
        return np.minimum(self.apart, 3) * (1 - 0.75 * outweighed)

    @property
    def kinship(self) -> Array:
        """Roughly the log odds that they are one object."""
        # A motion that was badly fitted cuts through smooth surface. Objects meet at a seam.
        marked = np.maximum(ramp(self.crease, 0.08, 0.25), ramp(self.contrast, 0.5, 0.8))
        signs = (
            ramp(self.crease, 0.2, 0.7),
            ramp(self.contrast, 0.75, 0.95),
            ramp(-self.as_one, 0.3, 0.9) * marked,
        )
        apart = self.slips * (0.2 + 0.8 * np.max(signs, axis=0))
        # A fold with one colour on both sides is often a rim or a handle.
        fold = self.crease * (0.6 + 0.4 * ramp(self.contrast, 0.5, 0.85))
        # What lies on another thing rides along with it, until it slips once.
        together = np.minimum(self.together, 3) * (1 - 0.5 * ramp(apart, 0.2, 0.7))
        return (
            2.0 * self.as_one
            + 1.2 * (1 - 2 * fold)
            + 2.0 * together
            - 7.0 * apart
            - 10.0 * ramp(self.parted, 0.05, 0.4)
        )


def weigh(seen: Sightings, pairs: Array, seam_sums: Array, motions: Array) -> Evidence:
    """`seam_sums` are the (N, 2) pairs', and `motions` are the records', stacked."""
    pair, a, b = seen.shared(pairs)

    def total(values: Array) -> Array:
        return np.bincount(pair, values, len(pairs))

    smaller = np.minimum(seen.area[a], seen.area[b])
    stirred = seen.stirred()[:, 0]
    # The segmenter repeats itself on a scene that has not changed.
    news = np.maximum(stirred[a], stirred[b]) + (np.diff(pair, prepend=-1) > 0)
    weight = (0.2 + news) * smaller
    mass = np.maximum(total(weight), 1e-6)
    named = np.minimum(*(seen.area[each] - seen.detections[each, 0] for each in (a, b)))
    as_one = np.minimum(seen.detections[a, 1:], seen.detections[b, 1:]).sum(axis=1)
    connected = np.minimum(seen.islands[a], seen.islands[b]).sum(axis=1)
    together, apart, refuted = _compare_motions(seen, a, b, motions)
    length = np.maximum(seam_sums[:, 0], 1e-6)
    return Evidence(
        pairs,
        total(weight * (2 * as_one - named) / smaller) / mass,
        total(together.sum(axis=1)) / 2,
        total(apart.sum(axis=1)) / 1.5,
        total(refuted.round().sum(axis=1)) > 0,
        total(weight * (connected < 0.2 * smaller)) / mass,
        np.where(length > 1e-3, seam_sums[:, 1] / length, 1),
        np.where(length > 1e-3, seam_sums[:, 2] / length, 1),
        length / np.maximum(total(np.ones(len(a))), 1),
    )


def _compare_motions(seen: Sightings, a: Array, b: Array, motions: Array) -> tuple[Array, ...]:
    """(N, 2) each, from 0 to 1: in either step, did rows `a` and `b` move together, did they move
    apart, and does the motion of one rule out the other?"""
    shares = seen.shares()
    best, cost, stirred = shares.argmin(axis=2), shares.min(axis=2), seen.stirred()
    # A few pixels can mislead, and a small share of many cannot.
    size = np.minimum(np.sqrt(seen.area / 400), 1.5)[:, None]
    regrets = (shares - cost[..., None]) * size[..., None]
    misfits = np.maximum(regrets[a], regrets[b])
    joint, misfit = misfits.argmin(axis=2), misfits.min(axis=2)
    frames, sides = seen.frame[a, None], (0, 1)
    slip = _slip(motions[frames, sides, best[a]] - motions[frames, sides, best[b]], seen, a, b)
    slipped = ramp(slip.min(axis=-1), 0.006, 0.014)

    fitted = 1 - ramp(cost, 0.18, 0.35)
    stayed = (1 - ramp(shares[..., 0], 0.06, 0.16)) * np.minimum(size, 1)
    absent = ramp(shares, 0.45, 0.7) * ((1 - fitted) * np.minimum(size, 1))[..., None]
    lost = absent[..., 0]
    apart = ramp(misfit, 0.15, 0.35) * slipped * np.minimum(fitted[a], fitted[b])
    apart = np.maximum(apart, np.maximum(stayed[a] * lost[b], stayed[b] * lost[a]))
    followed = fitted * stirred * np.minimum(size, 1)
    refuted = np.maximum(
        *(
            followed[one] * absent[other[:, None], sides, best[one]]
            for one, other in ((a, b), (b, a))
        )
    )

    alike = np.maximum(1 - ramp(misfit, 0.05, 0.15), 1 - ramp(slip.max(axis=-1), 0.004, 0.009))
    found = 1 - ramp(np.maximum(cost[a], cost[b]), 0.3, 0.45)
    cosine = (np.trace(motions[..., :3, :3], axis1=-2, axis2=-1) - 1) / 2
    turn = np.arccos(cosine.clip(-1, 1))[frames, sides, joint]
    together = alike * found * np.minimum(stirred[a], stirred[b]) * (joint > 0)
    return together * (0.5 + 0.7 * ramp(turn, 0.03, 0.2)), apart, refuted


def _slip(difference: Array, seen: Sightings, a: Array, b: Array) -> Array:
    """(N, 2, 5): how far two motions disagree, at points from one's centre to the other's.

    A thing that bends has two motions too, but they agree at the bend.
    """
    centres = np.pad(seen.moments / seen.area[:, None], ((0, 0), (0, 1)), constant_values=1)
    line = np.linspace(centres[a], centres[b], 5, axis=-1, dtype=np.float32)
    return np.linalg.norm(difference @ line[:, None], axis=-2)


def ramp(values: ArrayLike, low: float, high: float) -> Array:
    """0 up to `low`, rising to 1 at `high`."""
    return np.clip((np.asarray(values) - low) / (high - low), 0, 1)
