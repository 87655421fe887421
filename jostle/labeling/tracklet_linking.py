"""Tracklet linking keeps an object's id when it topples, rolls, bends or hides."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from jostle.core.arrays import Array
from jostle.labeling.mask_propagation import Carrier
from jostle.labeling.preprocessing import Shot
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.tracklet_endpoints import Break, find_breaks
from jostle.labeling.unmatched_tracklets import Orphan, share_landed
from jostle.tracking.affinity import ramp
from jostle.tracking.clustering import Grouping

_NEAR_M, _FAR_M = 0.05, 0.3


@dataclass
class Bridger:
    grouping: Grouping
    shots: Sequence[Shot]
    carrier: Carrier
    settings: LabelingSettings
    _landings: dict[Break, Array] = field(default_factory=dict)

    def bridge(self, taken: Collection[int], ignored: Collection[int]) -> list[Orphan]:
        """Link groups that are lost to groups that are found, and return those left over.

        `taken` are the frames after which a grasp took something away.
        """
        begun, ended = (self._breaks(side, ignored) for side in (0, 1))
        area = self.grouping.seen.area_of
        waiting: list[Break] = []
        links: list[tuple[Break, Break]] = []
        for frame in range(1, len(self.shots)):
            waiting = [*waiting, *ended[frame - 1]][-self.settings.most_tracks :]
            waiting = [each for each in waiting if area(each.group, frame) < 0.6 * each.area]
            scores = np.array(
                [[self._score(a, b, a.frame in taken) for b in begun[frame]] for a in waiting]
            ).reshape(len(waiting), len(begun[frame]))
            gains = np.maximum(scores - self.settings.least_link_score, 0)
            rows, columns = linear_sum_assignment(gains, maximize=True)
            found = {r: c for r, c in zip(rows, columns, strict=True) if gains[r, c] > 0}
            links += [(waiting[row], begun[frame][column]) for row, column in found.items()]
            waiting = [each for row, each in enumerate(waiting) if row not in found]
        self.grouping.unite_pairs([(a.group, b.group) for a, b in links])
        linked = {each for link in links for each in link}
        return [Orphan(*item) for item in self._landings.items() if item[0] not in linked]

    def _breaks(self, side: int, ignored: Collection[int]) -> dict[int, list[Break]]:
        grouping, by_frame = self.grouping, defaultdict(list)
        for each in find_breaks(grouping, self.shots, side):
            if each.group not in ignored:
                by_frame[each.frame].append(each)
        for frame, breaks in by_frame.items():
            moved = sorted((each for each in breaks if each.moved), key=lambda each: -each.area)
            if moved := moved[: self.settings.most_tracks]:
                labels, beyond = grouping.labels(frame), moved[0].beyond
                covered = self.carrier.carry(
                    np.stack([labels == each.group for each in moved]),
                    (self.shots[frame], self.shots[beyond]),
                    grouping.history.records[beyond].patches,
                )
                self._landings.update(zip(moved, covered, strict=True))
        return by_frame

    def _score(self, lost: Break, found: Break, grasped: bool) -> float:
        """About 1 if one thing left, and a like thing came nearby, where its mask was carried."""
        if self._coexist(lost, found):
            return 0.0
        alike = ramp(lost.colors @ found.colors, 0.5, 0.95)
        near = 1 - ramp(np.linalg.norm(lost.centre - found.centre), _NEAR_M, _FAR_M)
        sized = ramp(min(lost.area, found.area) / max(lost.area, found.area), 0.0, 0.5)
        score = alike * (0.3 + 0.3 * near + 0.1 * sized)
        if lost.beyond == found.frame:
            carried = self._landed(lost, found.group) + self._landed(found, lost.group)
            at_once = 0.3 * near * sized + 0.2 * carried + 0.1 * alike
            score += min(lost.moved, found.moved) * at_once
        # What a grasp uncovers is not what it took.
        gone = grasped and lost.moved > 0.5 and (found.moved < 0.5 or lost.beyond != found.frame)
        return 0.0 if gone else float(score)

    def _landed(self, each: Break, group: int) -> float:
        if each not in self._landings:
            return 0.0
        return float(share_landed(self.grouping, each, self._landings[each])[group])

    def _coexist(self, a: Break, b: Break) -> bool:
        seen = self.grouping.seen
        ours, theirs = (
            seen.frame[rows][seen.area[rows] > 0.35 * each.area]
            for each in (a, b)
            for rows in [seen.rows(each.group)]
        )
        return a.group != b.group and bool(np.intersect1d(ours, theirs).size)
