"""Pushes that bring scattered objects together in the middle of the pile's area."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from jostle.collector.pushing.candidates import Aim, PushPlan, aims_at, footprint, plans_for
from jostle.core.arrays import Array
from jostle.robot.scene import Scene, Target

_TOUCH_M = 0.006
"""Masks lose their rims, and depth is noisy: things that touch look about this far apart."""
_PRESS_M = 0.025
"""A push goes on this far after its object should have met the pile, as objects turn aside."""
_LENGTHS = np.arange(0.0, 0.125, 0.005)
_OUTWARDS_M = 0.02
_NEAR_EDGE = 0.09
_MIN_GAIN = 0.01


@dataclass(frozen=True, eq=False)
class PileArrangement:
    """An arrangement tells which objects touch, as seen from above."""

    scene: Scene

    @cached_property
    def middle(self) -> Array:
        """The middle is just beyond the area's, as no finger gets behind what is near the base."""
        middle = self.scene.target_area.centre[:2]
        return middle * (1 + _OUTWARDS_M / np.linalg.norm(middle))

    @cached_property
    def heaps(self) -> Array:
        """This gives the number of each target's heap."""
        feet = [footprint(target.points, 0.002) for target in self.scene.targets]
        trees = list(map(KDTree, feet))
        touch = [[a.count_neighbors(b, _TOUCH_M) > 0 for b in trees] for a in trees]
        return connected_components(np.reshape(touch, (len(feet),) * 2))[1]

    @cached_property
    def pile(self) -> list[Target]:
        """The pile is the heap to build on: large, and near the middle."""
        heaps: dict[int, list[Target]] = {}
        for heap, target in zip(self.heaps, self.scene.targets, strict=True):
            heaps.setdefault(heap, []).append(target)
        return max(heaps.values(), key=self._worth, default=[])

    @cached_property
    def goal(self) -> Array:
        """The goal lies between the pile and the middle, lest the pile creep to an edge."""
        centres = [target.centre for target in self.pile] or [self.middle]
        return (np.mean(centres, axis=0) + self.middle) / 2

    @cached_property
    def strays(self) -> list[Target]:
        """Strays are the targets that are apart from the pile, or near an edge."""
        return [t for t in self.scene.targets if t not in self.pile or self.near_edge(t)]

    def near_edge(self, target: Target) -> bool:
        inner = self.scene.target_area.contains(np.r_[target.centre, 0.1], -_NEAR_EDGE)
        return not inner or self.scene.sticks_out(target, self.scene.target_area)

    def pushes(
        self, targets: Sequence[Target], tried: Sequence[PushPlan], rng: np.random.Generator
    ) -> Iterator[PushPlan]:
        """Yield pushes that gather the targets, best first. One like an earlier one counts less."""
        rated = []
        for target in targets:
            others = [footprint(t.points) for t in self.pile if t is not target]
            urgency = 1 + 2 * self.near_edge(target)
            pile = KDTree(np.concatenate([np.zeros((0, 2)), *others]))
            feet = footprint(target.points)
            for aim in aims_at(target, self.scene, _PRESS_M, [0], rng):
                gain, length = self._gain(aim, feet, pile)
                repeats = sum(np.linalg.norm(p.start[:2] - aim.contact) < 0.05 for p in tried)
                if (gain := gain * urgency * 0.4**repeats) > _MIN_GAIN:
                    rated.append((gain, length, aim))
        for _, length, aim in sorted(rated, key=lambda each: -each[0]):
            # The hand may have no room beside the pile, and yet the object be able to reach it.
            for shorter in (0, _PRESS_M / 2):
                yield from plans_for(aim, self.scene, length - shorter)[:1]

    def _gain(self, aim: Aim, feet: Array, pile: KDTree) -> tuple[float, float]:
        """Return what a push is worth, in metres towards the goal, and how long it should be."""
        way = self.goal - aim.target.centre
        swept = feet + _LENGTHS[:, None, None] * aim.forward
        hits = np.isfinite(pile.query(swept, distance_upper_bound=_TOUCH_M)[0]).sum(axis=1)
        meets = hits >= hits[0] + 3
        if meets.any():
            length = _LENGTHS[meets.argmax()] + _PRESS_M
        else:
            length = np.clip(way @ aim.forward, _PRESS_M, _LENGTHS[-1])
        nearer = np.linalg.norm(way) - np.linalg.norm(way - length * aim.forward)
        head_on = max(way @ aim.forward / np.linalg.norm(way), 0)
        joins = 0.1 * head_on * min(hits.max() / 40, 1) * (aim.target not in self.pile)
        return float(nearer + joins), float(length)

    def _worth(self, heap: list[Target]) -> float:
        centre = np.mean([target.centre for target in heap], axis=0)
        return float(len(heap) - 12 * np.linalg.norm(centre - self.middle))
