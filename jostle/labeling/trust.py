"""Which groups are objects, how far each can be trusted, and why."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from jostle.vision.motion.doubts import Question, questions
from jostle.vision.motion.grouping import Grouping

_LEAST_UNDETECTED_PX = 250


@dataclass(frozen=True)
class Verdict:
    margin: float
    """In log odds. Below 0 is doubt."""
    reason: str

    @property
    def confidence(self) -> float:
        return round(float(expit(self.margin)), 3)


def find_objects(grouping: Grouping, intruders: Collection[int]) -> list[int]:
    """Groups that the segmenter saw or that are too large for noise, in the order they appear."""
    seen, count = grouping.seen, len(grouping.groups)
    detected = np.bincount(seen.group, seen.area - seen.detections[:, 0], count)
    real = (detected > 0.3 * grouping.sizes()) | (grouping.peaks() > _LEAST_UNDETECTED_PX)
    groups, firsts = np.unique(seen.group, return_index=True)
    groups = groups[np.argsort(seen.frame[firsts], kind="stable")]
    return [group for group in groups.tolist() if real[group] and group not in intruders]


def judge(grouping: Grouping, ids: dict[int, int], taken: Collection[int]) -> dict[int, Verdict]:
    """The verdict on each id is that of its weakest point. `ids` maps groups to them."""
    verdicts = {group: _on_its_own(grouping, group, taken) for group in ids}
    for question in questions(grouping):
        if set(question.groups) <= ids.keys():
            for group in question.concerns:
                verdicts[group] = _weaker(verdicts[group], question, group, ids)
    return {ids[group]: verdict for group, verdict in verdicts.items()}


def _on_its_own(grouping: Grouping, group: int, taken: Collection[int]) -> Verdict:
    seen = grouping.seen
    rows = seen.rows(group)
    frames, areas = seen.frame[rows], seen.area[rows]
    clear = areas > 0.35 * areas.max()
    moves = int(((seen.shares()[rows, 1, 0] > 0.3) & clear)[:-1].sum())
    detected = 1 - seen.detections[rows, 0].sum() / areas.sum()
    if frames[clear][-1] in taken and seen.shares()[rows, 1, 0][clear][-1] > 0.5:
        return Verdict(4.0, "a grasp took it away whole")
    if clear.sum() == 1:
        return Verdict(-1.0, "it shows in only one frame")
    if moves:
        return Verdict(min(2.0 + moves, 5), f"it moved as one, {moves} of {len(frames) - 1} steps")
    if detected < 0.5:
        return Verdict(-1.0, "it never moved, and the segmenter did not see it")
    return Verdict(1.0, "it never moved, but shows no seam and is apart from all else")


def _weaker(verdict: Verdict, question: Question, group: int, ids: dict[int, int]) -> Verdict:
    if question.margin >= verdict.margin:
        return verdict
    if question.margin >= 0:
        return Verdict(question.margin, verdict.reason)
    if question.joined:
        return Verdict(question.margin, "it may be two objects that never moved apart")
    other = ids[sum(question.groups) - group]
    return Verdict(question.margin, f"it may be one object with {other}: they never moved apart")
