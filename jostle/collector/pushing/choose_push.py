"""Choose the next push: the one that should settle the most doubt, or any."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from jostle.collector.pushing.belief import Belief, Observer
from jostle.collector.pushing.candidates import (
    Aim,
    PushPlan,
    aims_at,
    footprint,
    keeps,
    novelty,
    plans_for,
)
from jostle.core.actions import Push
from jostle.core.arrays import Array
from jostle.robot.scene import Scene

_COMPARED = 8
_CELL = 0.007
_BOTH_MOVE = 0.3
"""If one side drives the other ahead, a push tells this share of what it would tell otherwise."""
_MAKES_ROOM = 0.1
_MIN_GAIN = 0.02
_COST_A_METRE_UP = 6.0
"""A high push topples what a low one slides, and a slide is easier to follow."""


class RandomPolicy:
    """This policy pushes through the middle of any detection, in any direction."""

    def __init__(self, length: float, rng: np.random.Generator) -> None:
        self._length, self._rng = length, rng

    def plans(self, scene: Scene, earlier: Sequence[Push]) -> Iterator[PushPlan]:
        length, rng = self._length, self._rng
        aims = [aim for each in scene.targets for aim in aims_at(each, scene, length, [0], rng)]
        for index in rng.permutation(len(aims)):
            yield from plans_for(aims[index], scene, length)[:1]


class DoubtPolicy:
    """This policy moves one side of a doubt alone. If both move anyway, they are one object."""

    def __init__(self, length: float, rng: np.random.Generator) -> None:
        self._length, self._rng, self._observer = length, rng, Observer()

    def plans(self, scene: Scene, earlier: Sequence[Push]) -> Iterator[PushPlan]:
        """Yield pushes, best first, once for each frame of an episode. With none, it is done."""
        belief = self._observer.see(scene, earlier[-1] if earlier else None)
        if not belief.doubts:
            return
        forecast, rated = Forecast(belief, scene, self._length), []
        for index, piece in enumerate(belief.pieces):
            for aim in aims_at(piece, scene, self._length, (0, -1.1, 1.1), self._rng):
                gain = forecast.gain(index, aim) * novelty(aim, earlier)
                if gain > _MIN_GAIN:
                    rated.append((gain * self._rng.uniform(0.9, 1), aim))
        rated.sort(key=lambda item: -item[0])
        feasible = (
            (gain * np.exp(-_COST_A_METRE_UP * plan.start[2]), plan)
            for gain, aim in rated
            for plan in plans_for(aim, scene, self._length)[:1]
        )
        while some := list(islice(feasible, _COMPARED)):
            yield from (plan for _, plan in sorted(some, key=lambda item: -item[0]))


class Forecast:
    """A forecast tells which pieces a push would move, from their outlines as seen from above."""

    def __init__(self, belief: Belief, scene: Scene, length: float) -> None:
        self._belief, self._scene, self._length = belief, scene, length
        self._feet = [footprint(piece.points, _CELL) for piece in belief.pieces]
        self._gains: dict[tuple[int, bytes], float] = {}
        trees = [KDTree(feet) for feet in self._feet]
        self._near = [[tree.query(feet)[0].min() for tree in trees] for feet in self._feet]
        cells = [np.rint(feet / _CELL).astype(int) for feet in self._feet]
        self._corner = np.concatenate(cells).min(axis=0) - 1
        size = np.concatenate(cells).max(axis=0) - self._corner + 2
        self._touched = np.zeros((*size, len(cells)), bool)
        """For each cell of the table, this marks the pieces that stand on it."""
        for index, own in enumerate(cells):
            self._touched[(*(own - self._corner).T, index)] = True

    def gain(self, pushed: int, aim: Aim) -> float:
        if (key := (pushed, aim.forward.tobytes())) not in self._gains:
            self._gains[key] = self._gain(pushed, aim.forward)
        return self._gains[key]

    def _gain(self, pushed: int, forward: Array) -> float:
        belief, shoved = self._belief, self._in_the_way(pushed, forward).tolist()
        moves = [whole == belief.wholes[pushed] for whole in belief.wholes]
        near, gain = self._near[pushed], 0.0
        for doubt in belief.doubts:
            a, b = doubt.sides
            if a == b:
                tells = _BOTH_MOVE * moves[a]
            elif pushed in doubt.sides:
                tells = 1 - (1 - _BOTH_MOVE) * shoved[a + b - pushed]
            elif moves[a] and moves[b]:
                tells = _BOTH_MOVE
            else:
                one, other = (max(moves[side], 0.6 * shoved[side]) for side in (a, b))
                tells = abs(one - other) + _BOTH_MOVE * min(one, other)
                tells = max(tells, _MAKES_ROOM * (min(near[a], near[b]) < 0.05))
            gain += doubt.weight * tells
        # Ploughing into the pile stacks it up again, and may drive something out of reach.
        for index, piece in enumerate(belief.pieces):
            if shoved[index] > 0.5 and not moves[index]:
                gain *= 0.8 if keeps(piece, 0.7 * self._length * forward, self._scene) else 0.1
        return gain

    def _in_the_way(self, pushed: int, forward: Array) -> Array:
        """Return, for each piece, how surely the pushed one would run into it, from 0 to 1."""
        shifts = np.outer((0.25, 0.5, 0.75), self._length * forward)
        swept = (self._feet[pushed] + shifts[:, None]).reshape(-1, 2)
        cells = np.rint(swept / _CELL).astype(int) - self._corner
        rows, columns = cells.clip(0, np.subtract(self._touched.shape[:2], 1)).T
        hits = self._touched[rows, columns].sum(axis=0)
        return np.minimum(hits / 25, 1)


POLICIES: dict[str, type[DoubtPolicy | RandomPolicy]] = {
    "doubt": DoubtPolicy,
    "random": RandomPolicy,
}
