"""How far each object can be trusted, where, and why."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.special import expit

from jostle.core.arrays import Array, Mask
from jostle.core.wording import counted
from jostle.labeling.small_segments import SMALL_PX
from jostle.tracking.clustering import Grouping
from jostle.tracking.doubts import PART, Question, questions


@dataclass(frozen=True)
class Verdict:
    margin: float
    """In log odds. Below 0 is doubt."""
    reason: str
    confirmed: bool = False
    """By its own motion or by a grasp, and not only by how it looks."""

    @property
    def confidence(self) -> float:
        return round(float(expit(self.margin)), 3)


@dataclass
class Trust:
    verdicts: dict[int, Verdict] = field(default_factory=dict)
    """For each id, its weakest point."""
    doubted: set[tuple[int, int]] = field(default_factory=set)
    """Ids, and the frames in which a doubt bears on their masks."""
    parts: list[Array] = field(default_factory=list)
    """The names of patches that may not belong to the id that they have."""

    def note(self, label: int, verdict: Verdict, frames: Array) -> None:
        """`frames` are those that the verdict bears on."""
        known = self.verdicts.setdefault(label, verdict)
        if verdict.margin < known.margin and len(frames):
            doubt = f"in {counted(len(frames), 'frame')}, {verdict.reason}"
            reason = doubt if verdict.margin < 0 else known.reason
            self.verdicts[label] = Verdict(verdict.margin, reason, known.confirmed)
        if verdict.margin < 0:
            self.doubted.update((label, frame) for frame in frames.tolist())


def judge(
    grouping: Grouping, ids: dict[int, int], taken: Collection[int], claimed: Mask, merged: Mask
) -> Trust:
    """`ids` maps groups to them. Both masks are of patches, by name, that have their group on a
    guess: `claimed` ones were split from another by looks alone, and `merged` ones were joined."""
    trust, seen, areas = Trust(), grouping.seen, _Areas(grouping)
    trust.parts.append(np.flatnonzero(claimed | merged))
    guesses = {
        "only its looks tell it from another": claimed,
        "a part of it was joined on a guess, and may be another object": merged,
    }
    members, detected, peaks = grouping.members(), grouping.detected(), grouping.peaks()
    for group, label in ids.items():
        verdict = _on_its_own(grouping, group, detected[group], taken)
        trust.note(label, verdict, seen.frame[seen.rows(group)])
        names = members[group]
        for reason, guessed in guesses.items():
            frames = np.flatnonzero(areas.of(names[guessed[names]]) > PART * areas.of(names))
            trust.note(label, Verdict(-0.5, reason), frames)
    for question in questions(grouping):
        if not set(question.groups) <= ids.keys():
            continue
        sides = [areas.of(side) for side in question.sides]
        if question.joined:
            whole = areas.of(members[question.groups[0]])
            verdict = Verdict(question.margin, "it may be two objects that never moved apart")
            frames = np.flatnonzero(np.minimum(*sides) > PART * whole)
            trust.note(ids[question.groups[0]], verdict, frames)
            if question.margin < 0:
                trust.parts.append(question.sides[0])
        else:
            for note in _as_two(question, sides, peaks, ids):
                trust.note(*note)
    return trust


def _as_two(
    question: Question, sides: list[Array], peaks: Array, ids: dict[int, int]
) -> Iterator[tuple[int, Verdict, Array]]:
    """A side is in doubt wherever the other would change it much."""
    for own, other in ((0, 1), (1, 0)):
        group, rival = question.groups[own], ids[question.groups[other]]
        frames = np.flatnonzero((sides[own] > 0) & (sides[other] > PART * sum(sides)))
        verdict = Verdict(question.margin, f"it may be one object with {rival}: they never parted")
        if peaks[group] < SMALL_PX and question.margin >= 0:
            verdict = Verdict(question.margin - 7, f"it is small, and may be a part of {rival}")
        yield ids[group], verdict, frames


def _on_its_own(grouping: Grouping, group: int, detected: float, taken: Collection[int]) -> Verdict:
    seen = grouping.seen
    rows = seen.rows(group)
    frames, areas = seen.frame[rows], seen.area[rows]
    clear = areas > 0.35 * areas.max()
    staying = (seen.costs[rows, 1, 0] / areas)[clear]
    if frames[clear][-1] in taken and staying[-1] > 0.5:
        return Verdict(4.0, "a grasp took it away whole", confirmed=True)
    if clear.sum() == 1:
        return Verdict(-1.0, "it shows in only one frame")
    left = staying[:-1] > 0.3
    fitted = (seen.costs[rows, 1, 1:].min(axis=1) / areas)[clear][:-1] < 0.35
    if moves := int((left & fitted).sum()):
        times = {1: "once", 2: "twice"}.get(moves, f"{moves} times")
        return Verdict(min(2.0 + moves, 5), f"it moved as one {times}", confirmed=True)
    if detected < 0.5:
        return Verdict(-1.0, "no rigid motion fits it, and the segmenter did not see it")
    if left.any():
        return Verdict(0.7, "it was followed by its looks, but no rigid motion fits it")
    return Verdict(1.0, "it never moved, but shows no seam and is apart from all else")


class _Areas:
    def __init__(self, grouping: Grouping) -> None:
        records = grouping.history.records
        names = np.concatenate([record.patches.names for record in records])
        frames = np.repeat(np.arange(len(records)), [len(record.area) for record in records])
        areas = np.concatenate([record.area for record in records])
        self._table = sparse.csr_array((areas, (names, frames)))

    def of(self, names: Array) -> Array:
        """These patches' area in each frame."""
        return self._table[names].sum(axis=0)
