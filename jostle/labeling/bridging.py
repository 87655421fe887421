"""Keep an object's id where no rigid motion follows it: it toppled, rolled, bent or hid."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from jostle.core.propagator import Propagator
from jostle.labeling.breaks import Break, find_breaks, landings
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.viewing import Shot
from jostle.vision.flow import Flow
from jostle.vision.motion.evidence import ramp
from jostle.vision.motion.grouping import Grouping

_NEAR_M, _FAR_M = 0.05, 0.3


@dataclass
class Bridger:
    grouping: Grouping
    shots: Sequence[Shot]
    propagator: Propagator | None
    flow: Flow | None
    settings: LabelingSettings
    _landings: dict[Break, dict[int, float]] = field(default_factory=dict)

    def bridge(self, taken: Collection[int], intruders: Collection[int]) -> None:
        """`taken` are the frames after which a grasp took something away."""
        begun, ended = (self._breaks(side, intruders) for side in (0, 1))
        waiting: list[Break] = []
        links: list[tuple[Break, Break]] = []
        for frame in range(1, len(self.shots)):
            waiting = [*waiting, *ended[frame - 1]][-self.settings.most_tracks :]
            waiting = [each for each in waiting if self._area(each.group, frame) < 0.6 * each.area]
            scores = np.array(
                [[self._score(a, b, a.frame in taken) for b in begun[frame]] for a in waiting]
            ).reshape(len(waiting), len(begun[frame]))
            gains = np.maximum(scores - self.settings.least_link_score, 0)
            rows, columns = linear_sum_assignment(gains, maximize=True)
            found = {r: c for r, c in zip(rows, columns, strict=True) if gains[r, c] > 0}
            links += [(waiting[row], begun[frame][column]) for row, column in found.items()]
            waiting = [each for row, each in enumerate(waiting) if row not in found]
        linked = {each for link in links for each in link}
        self._unite([(a.group, b.group) for a, b in links])
        self._adopt([each for each in self._landings if each not in linked], taken)

    def _breaks(self, side: int, intruders: Collection[int]) -> dict[int, list[Break]]:
        by_frame = defaultdict(list)
        for each in find_breaks(self.grouping, self.shots, side):
            if each.group not in intruders:
                by_frame[each.frame].append(each)
        for breaks in by_frame.values():
            moved = sorted((each for each in breaks if each.moved), key=lambda each: -each.area)
            if moved := moved[: self.settings.most_tracks]:
                found = landings(moved, self.grouping, self.shots, self.propagator, self.flow)
                self._landings.update(zip(moved, found, strict=True))
        return by_frame

    def _area(self, group: int, frame: int) -> float:
        seen = self.grouping.seen
        rows = seen.rows(group)
        return float(seen.area[rows][seen.frame[rows] == frame].sum())

    def _score(self, lost: Break, found: Break, grasped: bool) -> float:
        """About 1 if one thing left, and a like thing came nearby, where its mask was carried."""
        if self._coexist(lost, found):
            return 0.0
        alike = ramp(lost.colors @ found.colors, 0.5, 0.95)
        near = 1 - ramp(np.linalg.norm(lost.centre - found.centre), _NEAR_M, _FAR_M)
        sized = ramp(min(lost.area, found.area) / max(lost.area, found.area), 0.0, 0.5)
        score = alike * (0.3 + 0.3 * near + 0.1 * sized)
        if lost.beyond == found.frame:
            carried = self._landings.get(lost, {}).get(found.group, 0)
            carried += self._landings.get(found, {}).get(lost.group, 0)
            score += min(lost.moved, found.moved) * (0.3 * near * sized + 0.2 * carried)
        # What a grasp uncovers is not what it took.
        gone = grasped and lost.moved > 0.5 and (found.moved < 0.5 or lost.beyond != found.frame)
        return 0.0 if gone else float(score)

    def _coexist(self, a: Break, b: Break) -> bool:
        seen = self.grouping.seen
        frames = [
            seen.frame[rows][seen.area[rows] > 0.35 * each.area]
            for each in (a, b)
            for rows in [seen.rows(each.group)]
        ]
        return a.group != b.group and bool(np.intersect1d(*frames).size)

    def _adopt(self, orphans: Sequence[Break], taken: Collection[int]) -> None:
        """What vanished, or came from nowhere, is a part of a neighbour that moved with it."""
        grouping = self.grouping
        evidence, seen = grouping.evidence(), grouping.seen
        kinship, stays = evidence.kinship, seen.shares()[..., 0]
        pairs = []
        for orphan in orphans:
            own, side = grouping.groups[orphan.group], int(orphan.beyond > orphan.frame)
            best, parent = 0.0, None
            for index in np.flatnonzero((evidence.pairs == own).any(axis=1)):
                other = int(evidence.pairs[index].sum() - own)
                rows = seen.rows(other)
                moved = ramp(stays[rows, side][seen.frame[rows] == orphan.frame].sum(), 0.2, 0.45)
                landed = self._landings[orphan].items()
                carried = sum(share for group, share in landed if grouping.groups[group] == other)
                gone = side and self._area(other, orphan.beyond) == 0
                support = 1.0 + 2.5 * carried + gone * (1.5 + (orphan.frame in taken))
                odds = kinship[index] + orphan.moved * moved * support
                if odds > best:
                    best, parent = odds, other
            if parent is not None:
                pairs.append((own, parent))
        self._unite(pairs)

    def _unite(self, pairs: Sequence[tuple[int, int]]) -> None:
        count = len(self.grouping.groups)
        ends = np.reshape(pairs, (-1, 2)).astype(int).T
        graph = sparse.coo_array((np.ones(len(pairs)), ends), (count, count))
        parts = sparse.csgraph.connected_components(graph, directed=False)[1]
        self.grouping.unite(np.unique(parts, return_index=True)[1][parts])
