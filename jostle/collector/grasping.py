"""Top-down grasps from masks, and the verdict on one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jostle.collector.scene import Scene, Target
from jostle.core.actions import Grasp
from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.robot.kinematics import WIDEST_OPENING

_YAWS = 12
_PAD_HALF_WIDTH = 0.01
_SLACK = 0.03
"""How much wider than the object the fingers open, if they can."""
_EMPTY_WIDTH = 0.003


@dataclass(frozen=True, eq=False)
class GraspPlan:
    position: Array
    yaw: float
    opening: float
    target: Target


def grasp_plans(scene: Scene, earlier: Sequence[Grasp]) -> list[GraspPlan]:
    """Grasps that the hand has room for, best first. None repeats one that failed."""
    failed = np.array([grasp.position for grasp in earlier if not grasp.success]).reshape(-1, 3)
    ranked = [
        (quality, plan)
        for target in scene.targets
        for quality, plan in _grasps_of(target, scene)
        if not (np.linalg.norm(failed - plan.position, axis=1) < 0.025).any()
        and scene.may_touch(plan.position[None])
    ]
    return [plan for _, plan in sorted(ranked, key=lambda item: -item[0])]


def _grasps_of(target: Target, scene: Scene) -> Iterator[tuple[float, GraspPlan]]:
    offsets, heights = target.points[:, :2] - target.centre, target.points[:, 2]
    for yaw in np.arange(_YAWS) * np.pi / _YAWS:
        closing, sideways = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
        along, aside = offsets @ closing, offsets @ sideways
        for shift in (0.0, -0.015, 0.015, -0.03, 0.03):
            halves = [
                np.abs(aside - shift - side * _PAD_HALF_WIDTH / 2) < _PAD_HALF_WIDTH / 2
                for side in (-1, 1)
            ]
            if min(half.sum() for half in halves) < 10:
                continue
            ends = np.array([np.quantile(along[half], (0.01, 0.99)) for half in halves])
            low, high = ends[:, 0].min(), ends[:, 1].max()
            opening = min(high - low + _SLACK, WIDEST_OPENING)
            if high - low > WIDEST_OPENING - 0.012:
                continue
            spot = target.centre + closing * (low + high) / 2 + sideways * shift
            top = np.quantile(heights[halves[0] | halves[1]], 0.9)
            height = max(*map(float, scene.lowest_heights(spot, yaw, opening)), top - 0.03)
            bite = top - height
            if bite < 0.002:
                continue
            # Sides that are not square to the closing line squeeze the object out.
            slant = np.abs(ends[0] - ends[1]).sum() / _PAD_HALF_WIDTH
            off_centre = np.linalg.norm(spot - target.centre)
            quality = min(bite / (0.5 * (high - low)), 1) - slant - 15 * off_centre
            yield float(quality), GraspPlan(np.append(spot, height), yaw, opening, target)


def took_object(width: float, mask: Mask, before: Frame, after: Frame) -> bool:
    """The fingers held something all the way, and the camera now sees past where it was."""
    seen = mask & (before.depth > 0) & (after.depth > 0)
    cleared = after.depth[seen] - before.depth[seen] > 0.004
    return bool(width > _EMPTY_WIDTH and seen.any() and cleared.mean() > 0.4)
