"""The pushes that a scene allows: they keep the object in view and in reach, and the hand fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jostle.collector.cell.table_monitor import MAX_PUSHES
from jostle.core.actions import Push
from jostle.core.arrays import Array
from jostle.core.transforms import apply
from jostle.robot.scene import Scene, Target

_DIRECTIONS = 16
_RUN_UPS = np.arange(0.02, 0.065, 0.008)
_FINGER_REACH = 0.011
_TIPPING_ROOM = 0.012
"""The hand gets this much more clearance, as what is pushed tips up and shoves its neighbours."""
_EDGE_MARGIN = 0.07
"""A pushed object's centre must end this far inside the workspace, or move inwards."""
_TOPPLING_SHARE = 0.4
"""Where objects must last the night, this share of an object's height is added to that margin."""
_VIEW_MARGIN = 0.02
"""A pushed object stays this share of the image's size inside the view."""


@dataclass(frozen=True, eq=False)
class Aim:
    """An aim is a line on the table through a target, along which it could be pushed."""

    target: Target
    contact: Array
    """The fingers meet the target at this (2,) point."""
    forward: Array
    height: float
    """The target is this high along the line."""


@dataclass(frozen=True, eq=False)
class PushPlan:
    start: Array
    end: Array
    yaw: float
    target: Target


def aims_at(
    target: Target, scene: Scene, length: float, lanes: Sequence[float], rng: np.random.Generator
) -> Iterator[Aim]:
    """Yield aims along `lanes`: offsets from the centre, in standard deviations of the width."""
    if scene.failed_tries(target.mask) >= MAX_PUSHES:
        return
    points = target.points[:: 1 + len(target.points) // 1500]
    offsets = points[:, :2] - target.centre
    for angle in (np.arange(_DIRECTIONS) + rng.random()) * 2 * np.pi / _DIRECTIONS:
        forward, left = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
        if not keeps(target, length * forward, scene):
            continue
        aside = offsets @ left
        along = offsets @ forward
        for lane in np.multiply(lanes, aside.std()):
            met = np.abs(aside - lane) < _FINGER_REACH
            if met.sum() >= 10 and (lane == 0 or abs(lane) > _FINGER_REACH):
                first = _quantile(along[met], 0.02)
                contact = target.centre + lane * left + first * forward
                yield Aim(target, contact, forward, _quantile(points[met, 2], 0.95))


def _quantile(values: Array, share: float) -> float:
    """Return a quantile in a tenth of NumPy's time, which counts for thousands of small arrays."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def keeps(target: Target, shift: Array, scene: Scene) -> bool:
    """Return whether, after a (2,) shift, the target is clear of keep-out boxes and unknown space,
    and either is in reach and in view or has at least come inwards."""
    some = target.points[:: 1 + len(target.points) // 100]
    for box in scene.robot.keep_out:
        before, after = (box.distance(some + np.r_[by, 0]).min() for by in (0 * shift, shift))
        if after < min(before, _EDGE_MARGIN):
            return False
    if scene.heightmap.has_unknown:
        spots = np.stack([some[:, :2], some[:, :2] + shift])
        before, after = scene.heightmap.unknown_near(spots, _FINGER_REACH)
        if np.count_nonzero(after) > np.count_nonzero(before):
            return False
    workspace = scene.target_area
    inwards = workspace.centre[:2] - target.centre
    if shift @ inwards >= 0.7 * np.linalg.norm(shift) * np.linalg.norm(inwards):
        return True
    margin = _EDGE_MARGIN + (max(_TOPPLING_SHARE * target.height, 0.02) if scene.area else 0)
    goal = target.centre + shift
    if min(*(goal - workspace.low[:2]), *(workspace.high[:2] - goal)) < margin:
        return False
    after = _seen(some + np.r_[shift, 0], scene)
    return after == 1 or after >= _seen(some, scene) - 0.02


def _seen(points: Array, scene: Scene) -> float:
    camera = scene.frame.calibration
    pixels = camera.project(apply(camera.T_camera_world, points))
    offsets = np.abs(pixels / scene.frame.depth.shape[::-1] - 0.5)
    return float((offsets < 0.5 - _VIEW_MARGIN).all(axis=1).mean())


def plans_for(aim: Aim, scene: Scene, length: float) -> list[PushPlan]:
    """Return the ways to make the push that the hand has room for, the lowest first."""
    end = aim.contact + (length - _FINGER_REACH) * aim.forward
    starts = aim.contact - _RUN_UPS[:, None] * aim.forward
    lane = np.linspace(starts[-1], end, 40)
    careful = scene.area or scene.robot.keep_out or scene.heightmap.has_unknown
    if not scene.may_touch(lane[::5]).all() or (careful and _ploughs_out(aim, scene, length)):
        return []
    angle, plans = float(np.arctan2(aim.forward[1], aim.forward[0])), []
    for yaw in (angle + np.pi / 2, angle):
        by_fingers = scene.lowest_heights(starts, yaw, 0.0)[0]
        by_hand = scene.lowest_heights(lane, yaw, 0.0, _TIPPING_ROOM)[1].max()
        lowest = np.maximum(by_fingers, by_hand)
        best = int(np.argmin(lowest + 0.1 * _RUN_UPS))
        stroke = np.column_stack([(starts[best], end), np.full(2, lowest[best])])
        # The fingertips reach 9 mm below their frame, and must catch the object's side.
        if lowest[best] < aim.height - 0.002 and scene.robot.workspace.contains(stroke).all():
            plans.append(PushPlan(stroke[0], stroke[1], yaw, aim.target))
    return sorted(plans, key=lambda plan: plan.start[2])


def _ploughs_out(aim: Aim, scene: Scene, length: float) -> bool:
    """Return whether a push would drive another object towards an edge, even through a third."""
    axes = np.array([aim.forward, aim.forward[::-1] * (-1, 1)]).T

    def extent(target: Target) -> Array:
        return np.quantile(target.points[::5, :2] @ axes, (0.02, 0.98), axis=0)

    at_rest = [t for t in scene.targets if not t.mask[aim.target.mask].mean() > 0.5]
    moving = [(extent(aim.target), length)]
    while moving:
        ((back, right), (front, left)), travel = moving.pop()
        for other in list(at_rest):
            along, aside = (other.points[::5, :2] @ axes).T
            ahead = along[(aside > right) & (aside < left) & (along > (back + front) / 2)]
            if len(ahead) > 3 and (shove := travel - max(ahead.min() - front, 0)) > 0:
                at_rest.remove(other)
                if not keeps(other, shove * aim.forward, scene):
                    return True
                moving.append((extent(other), shove))
    return False


def footprint(points: Array, cell: float = 0.007) -> Array:
    """Return the (N, 2) spots of the table that lie under some points."""
    cells = np.unique(np.rint(points[:, :2] / cell) @ (1, 1j))
    return np.column_stack([cells.real, cells.imag]) * cell


def novelty(aim: Aim, earlier: Sequence[Push]) -> float:
    """Return a push's worth from 0 to 1. One like a push that did not help is unlikely to help."""
    worth = 1.0
    for push in earlier:
        stroke = np.subtract(push.end, push.start)[:2]
        if np.linalg.norm(aim.contact - push.end[:2]) < 0.06:
            alike = stroke @ aim.forward > 0.7 * np.linalg.norm(stroke)
            worth *= 0.4 if alike else 0.85
    return worth
