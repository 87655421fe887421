"""What the robot makes of one frame: the objects that it could act on, and what is in its way."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.robot.body import hand_spheres
from jostle.robot.devices import Devices
from jostle.robot.obstacles import Obstacles, world_points
from jostle.robot.settings import RobotSettings
from jostle.vision.masks import shrunk

_LEAST_POINTS = 40


@dataclass(frozen=True, eq=False)
class Target:
    mask: Mask
    points: Array
    """(N, 3) in the world frame."""

    @property
    def centre(self) -> Array:
        return self.points[:, :2].mean(axis=0)


@dataclass(frozen=True, eq=False)
class Scene:
    frame: Frame
    targets: list[Target]
    obstacles: Obstacles
    robot: RobotSettings

    def lowest_heights(
        self, spots: Array, yaw: Array | float, opening: float, margin: float = 0.0
    ) -> tuple[Array, Array]:
        """How low the fingertips may go over (..., 2) spots: by the fingers, and by the hand."""
        hand = hand_spheres(opening)
        across = np.stack([np.cos(yaw), np.sin(yaw)], axis=-1)[..., None, :]
        level = spots[..., None, :] + hand.centres[:, 1:2] * across
        heights = np.broadcast_to(-hand.centres[:, 2:], (*level.shape[:-1], 1))
        placed = replace(hand, centres=np.concatenate([level, heights], axis=-1))
        # The extra millimetre leaves room for the arm's tracking error.
        lowest = -self.obstacles.headroom(placed, self.robot.clearance + margin) + 0.001
        return lowest[..., hand.fingers].max(axis=-1), lowest[..., ~hand.fingers].max(axis=-1)


def observe(frame: Frame, devices: Devices, segmenter: Segmenter, robot: RobotSettings) -> Scene:
    obstacles = Obstacles(frame, devices.arm.joints(), devices.gripper.width(), robot.workspace)
    labels, points = segmenter.segment(frame).labels, world_points(frame)
    usable = (frame.depth > 0) & robot.workspace.contains(points) & (points[..., 2] > 0.003)
    targets = []
    for label in range(1, int(labels.max()) + 1):
        mask = labels == label
        # Depth at a mask's rim is as often the background's.
        inner = shrunk(mask, 1) & usable
        if inner.sum() >= max(_LEAST_POINTS, 0.25 * mask.sum()):
            targets.append(Target(mask, points[inner]))
    return Scene(frame, targets, obstacles, robot)
