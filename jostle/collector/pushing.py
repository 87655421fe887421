"""Choose pushes: at objects that touch others, and that have not been pushed yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from jostle.collector.scene import Scene, Target
from jostle.core.actions import Push
from jostle.core.arrays import Array

_DIRECTIONS = 16
_PLANS_AN_OBJECT = 4
_RUN_UPS = np.arange(0.02, 0.065, 0.008)
_FINGER_REACH = 0.011
_TIPPING_ROOM = 0.012
"""More clearance for the hand, because what is pushed tips up and shoves its neighbours."""
_EDGE_MARGIN = 0.07
"""A pushed object's centre must end this far inside the workspace, or move inwards."""


@dataclass(frozen=True, eq=False)
class PushPlan:
    start: Array
    end: Array
    yaw: float


def push_plans(
    scene: Scene, length: float, earlier: Sequence[Push], rng: np.random.Generator
) -> Iterator[PushPlan]:
    """Pushes that the hand has room for: the best few at each object, the best object first."""
    ends = np.array([push.end[:2] for push in earlier]).reshape(-1, 2)
    ranked = []
    for target in scene.targets:
        others = [other.points[::8] for other in scene.targets if other is not target]
        neighbours = KDTree(np.concatenate(others or [np.full((1, 3), 9.0)]))
        touches = neighbours.query(target.points[::8])[0].min() < 0.015
        # A push ends beside the object that it moved.
        pushed = (KDTree(target.points[::8, :2]).query(ends)[0] < 0.025).sum()
        ranked.append((touches - 0.8 * pushed + rng.uniform(0, 0.5), target, neighbours))
    for _, target, neighbours in sorted(ranked, key=lambda item: -item[0]):
        plans = list(_pushes_at(target, scene, length, rng))
        merits = [_merit(plan, target, neighbours) + rng.uniform(0, 0.2) for plan in plans]
        yield from (plans[index] for index in np.argsort(merits)[::-1][:_PLANS_AN_OBJECT])


def _merit(plan: PushPlan, target: Target, neighbours: KDTree) -> float:
    """Best is a push into open space, and low, so that the object slides and does not topple."""
    moved = target.points[::32] + 0.7 * (plan.end - plan.start)
    room = np.quantile(neighbours.query(moved)[0], 0.1)
    return float(25 * min(room, 0.04) - 10 * plan.start[2])


def _pushes_at(
    target: Target, scene: Scene, length: float, rng: np.random.Generator
) -> Iterator[PushPlan]:
    workspace = scene.robot.workspace
    middle = np.add(workspace.low, workspace.high)[:2] / 2
    offsets = target.points[:, :2] - target.centre
    for angle in (np.arange(_DIRECTIONS) + rng.random()) * 2 * np.pi / _DIRECTIONS:
        forward = np.array([np.cos(angle), np.sin(angle)])
        goal = target.centre + length * forward
        inside = workspace.contains(np.append(goal, _EDGE_MARGIN), -_EDGE_MARGIN + 1e-9)
        if not inside and forward @ (middle - target.centre) < 0.7 * np.linalg.norm(
            middle - target.centre
        ):
            continue
        in_lane = np.abs(offsets @ (-forward[1], forward[0])) < _FINGER_REACH
        if in_lane.sum() < 10:
            continue
        along, side = offsets[in_lane] @ forward, np.quantile(target.points[in_lane, 2], 0.8)
        contact = target.centre + np.quantile(along, 0.02) * forward
        end = contact + (length - _FINGER_REACH) * forward
        starts = contact - _RUN_UPS[:, None] * forward
        lane = np.linspace(starts[-1], end, 40)
        for yaw in (angle + np.pi / 2, angle):
            by_fingers = scene.lowest_heights(starts, yaw, 0.0)[0]
            by_hand = scene.lowest_heights(lane, yaw, 0.0, _TIPPING_ROOM)[1].max()
            lowest = np.maximum(by_fingers, by_hand)
            best = int(np.argmin(lowest + 0.1 * _RUN_UPS))
            stroke = np.column_stack([(starts[best], end), np.full(2, lowest[best])])
            # The fingertips reach 9 mm below their frame, and must catch the object's side.
            if lowest[best] < side - 0.002 and workspace.contains(stroke).all():
                yield PushPlan(stroke[0], stroke[1], yaw)
