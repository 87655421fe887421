"""Pushes for when no grasp is feasible: they part an object from its neighbours, or turn it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from jostle.collector.pushing.candidates import PushPlan, aims_at, footprint, novelty, plans_for
from jostle.core.actions import Push
from jostle.core.arrays import Array
from jostle.robot.scene import Scene

_FINGER_ROOM = 0.035
_WORTH_OF_A_TURN = 0.05


def room_pushes(
    scene: Scene, earlier: Sequence[Push], length: float, rng: np.random.Generator
) -> Iterator[PushPlan]:
    """Yield pushes that make room, best first. One that frees nothing still shows another side."""
    feet, rated = [footprint(target.points) for target in scene.targets], []
    for index, target in enumerate(scene.targets):
        others = KDTree(np.concatenate([np.zeros((0, 2)), *feet[:index], *feet[index + 1 :]]))
        crowded = _crowding(feet[index], others)
        for aim in aims_at(target, scene, length, (0, -1.1, 1.1), rng):
            gain = crowded - _crowding(feet[index] + length * aim.forward, others)
            arm = aim.contact - target.centre
            lever = abs(arm[0] * aim.forward[1] - arm[1] * aim.forward[0])
            worth = np.exp(3 * gain) * (1 + _WORTH_OF_A_TURN * lever / 0.01)
            rated.append((worth * novelty(aim, earlier), aim))
    for _, aim in sorted(rated, key=lambda item: -item[0]):
        yield from plans_for(aim, scene, length)[:1]


def _crowding(feet: Array, others: KDTree) -> float:
    """Return how crowded a footprint is, from 0 with a finger's room all round, to 1."""
    gaps = others.query(feet, distance_upper_bound=_FINGER_ROOM)[0]
    return float(1 - np.minimum(gaps / _FINGER_ROOM, 1).mean())
