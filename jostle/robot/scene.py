"""What the robot makes of one frame: the objects that it could act on, and what is in its way."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.box import Box
from jostle.core.frame import Frame
from jostle.robot.heightmap import Heightmap
from jostle.robot.settings import RobotSettings
from jostle.vision.depth_filters import BORDER
from jostle.vision.masks import at_border, connected, dilate, erode, shares
from jostle.vision.points import world_points

_MIN_POINTS = 40
_KEEP_AWAY_M = 0.1
_BORDER_PX = 2
"""The image's border is this much wider than what is cropped from cleaned depth."""


@dataclass(frozen=True, eq=False)
class Target:
    mask: Mask
    points: Array
    """The object is seen at these (N, 3) points in the world."""

    @cached_property
    def centre(self) -> Array:
        return self.points[:, :2].mean(axis=0)

    @cached_property
    def height(self) -> float:
        return float(self.points[:, 2].max())


class ActionHistory(Protocol):
    """An action history remembers the pushes and grasps that left an object where it was."""

    def tried(self, target: Target, frame: Frame) -> None: ...

    def failed_tries(self, mask: Mask) -> int: ...


@dataclass(frozen=True, eq=False)
class Scene:
    frame: Frame
    detections: LabelImage
    heightmap: Heightmap
    robot: RobotSettings
    live: bool = True
    """If true, an arm may act on the scene, so that a person could be hurt."""
    area: Box | None = None
    """If given, only the objects in this part of the workspace are wanted, and must stay there."""
    still: Mask | None = None
    """These pixels have not changed for a long while."""
    history: ActionHistory | None = None

    @property
    def target_area(self) -> Box:
        """The targets are in this box, and should stay there."""
        return self.area or self.robot.workspace

    @cached_property
    def targets(self) -> list[Target]:
        masks = (self.detections == label for label in range(1, int(self.detections.max()) + 1))
        return list(filter(None, map(self.target, masks)))

    @cached_property
    def occupied(self) -> Mask:
        """These pixels show something that stands in the workspace, other than the robot."""
        points, usable = self._points
        return usable & (points[..., 2] > 0.01) & ~self.heightmap.known

    def failed_tries(self, mask: Mask) -> int:
        return self.history.failed_tries(mask) if self.history else 0

    def target(self, mask: Mask) -> Target | None:
        """Return the mask as a target, or None if too little of it is seen in the target area."""
        points, usable = self._points
        # Depth at a mask's rim is as often the background's.
        inner = np.flatnonzero(erode(mask, 1) & usable)
        enough = len(inner) >= max(_MIN_POINTS, 0.25 * np.count_nonzero(mask))
        target = Target(mask, points.reshape(-1, 3)[inner])
        return target if enough and self.target_area.contains(target.points.mean(axis=0)) else None

    @property
    def is_intruded(self) -> bool:
        return len(self._reaching_in) > 0

    def sticks_out(self, target: Target, box: Box) -> bool:
        points = self._points[0][erode(target.mask, 1) & (self.frame.depth > 0)]
        return bool((~box.contains(points[points[:, 2] > 0.003])).mean() > 0.15)

    def may_touch(self, spots: Array) -> Array:
        """Return which (N, 3) spots are well away from whatever reaches in, which may be a hand."""
        if not self.live or not self.is_intruded:
            return np.ones(len(spots), bool)
        gaps = np.linalg.norm(self._reaching_in[:, None, :2] - spots[:, :2], axis=-1)
        return (gaps > _KEEP_AWAY_M).all(axis=0)

    def tallest_but(self, mask: Mask) -> float:
        """Return the height of the tallest thing in or near the workspace, without these pixels."""
        points = self._points[0][(self.frame.depth > 0) & ~dilate(mask, 2)]
        points = points[points[:, 2] > 0.003]
        heights = points[self.robot.workspace.contains(points, 0.1), 2]
        return min(float(heights.max(initial=0.0)), self.heightmap.top)

    @cached_property
    def _points(self) -> tuple[Array, Mask]:
        points = world_points(self.frame)
        inside = self.robot.workspace.contains(points) & (points[..., 2] > 0.003)
        for box in self.robot.keep_out:
            inside &= ~box.contains(points)
        return points, inside & (self.frame.depth > 0)

    @cached_property
    def _reaching_in(self) -> Array:
        """These (N, 3) points in the workspace are of something that reaches in from outside."""
        points, usable = self._points
        raised = (points[..., 2] > 0.01) & (self.frame.depth > 0) & ~self.heightmap.known
        return points[reaching_in(raised, self.still) & usable][::10]

    def lowest_heights(
        self, spots: Array, yaw: Array | float, opening: float, margin: float = 0.0
    ) -> tuple[Array, Array]:
        """Return how low the fingers, and the hand, let the fingertips go over (..., 2) spots."""
        hand = self.robot.body.hand(opening)
        across = np.stack([np.cos(yaw), np.sin(yaw)], axis=-1)[..., None, :]
        aside = across[..., ::-1] * (-1, 1)
        level = spots[..., None, :] + hand.centres[:, 1:2] * across + hand.centres[:, :1] * aside
        heights = np.broadcast_to(-hand.centres[:, 2:], (*level.shape[:-1], 1))
        placed = replace(hand, centres=np.concatenate([level, heights], axis=-1))
        # The extra millimetre leaves room for the arm's tracking error.
        lowest = -self.heightmap.vertical_clearance(placed, self.robot.clearance + margin) + 0.001
        return lowest[..., hand.fingers].max(axis=-1), lowest[..., ~hand.fingers].max(axis=-1)


def reaching_in(raised: Mask, still: Mask | None) -> Mask:
    """Return what leads out of the image or touches what does, unless all of it is `still`."""
    raised = erode(raised, 1)
    islands = connected(dilate(raised, 3))
    entering = at_border(islands, _BORDER_PX + round(BORDER * max(raised.shape)))
    if still is not None:
        entering = entering[shares(islands, still)[entering] < 0.99]
    return np.isin(islands, entering) & raised
