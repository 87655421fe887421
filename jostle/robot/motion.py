"""Straight moves of the hand, checked before they can become trajectories."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.errors import MotionError
from jostle.robot import kinematics
from jostle.robot.body import moving_spheres
from jostle.robot.devices import Trajectory
from jostle.robot.obstacles import Obstacles
from jostle.robot.settings import RobotSettings

_STEP = 0.003
_TURN_RADIUS = 0.11
"""How far the hand's ends move for a radian of turn."""
_LARGEST_JOINT_STEP = 0.06
"""Radians from one checked posture to the next. More means that the arm would flip over."""
_ACCELERATION = 2.0
_JOINT_SPEED_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Move:
    """To a fingertip position, in a straight line."""

    position: Array
    rotation: Array
    """(3, 3), of the grasp frame in the world."""
    opening: float
    """The fingers' during the move."""
    touching: bool = False
    """The fingers, and only they, may touch objects. Such a move is slow."""
    slow: bool = False
    """Even if it is not touching."""
    force_limit: float = np.inf
    """If lower than the robot's own."""
    escaping: bool = False
    """Upwards, out of space that the arm hides. No part of it may get deeper than it began."""


def plan(start: Array, move: Move, obstacles: Obstacles, settings: RobotSettings) -> Trajectory:
    """The trajectory from joints `start`, or a `MotionError` that says which check failed."""
    numbers = [*start, *move.position, *move.rotation.flat, move.opening]
    if not np.isfinite(numbers).all() or np.linalg.norm(move.position) > 2:
        raise MotionError("the target is not a number, or far out of reach")
    positions, rotations, length = _line(kinematics.link_poses(start)[-1], move)
    joints = kinematics.joints_for(positions, rotations)
    if np.isnan(joints).any():
        raise MotionError("the path leaves the arm's reach")
    if np.abs(joints[0] - start).max() > 0.05:
        raise MotionError("the arm is not in a posture that paths can start from")
    if not kinematics.within_limits(joints).all():
        raise MotionError("the path passes a joint limit")
    if np.abs(np.diff(joints, axis=0)).max() > _LARGEST_JOINT_STEP:
        raise MotionError("the path passes too near a singular posture")
    if np.hypot(*positions[:, :2].T).min() < 0.25:
        raise MotionError("the path comes too near the arm's own base")
    if move.touching and not settings.workspace.contains(positions, 0.002).all():
        raise MotionError("the fingers would touch outside the workspace")

    spheres = moving_spheres(joints, move.opening)
    room = obstacles.headroom(spheres, settings.clearance, move.touching)
    # An arm that a force stopped may rest just within the clearance. It may leave, not go deeper.
    least = np.clip(room[0] - 1e-6, -settings.clearance / 2, 0)
    if move.escaping and positions[-1, 2] > positions[0, 2]:
        least = np.minimum(room[0], 0) - settings.clearance / 2 * (room[0] < 0)
    if (room < least).any():
        low = spheres.centres[..., 2] - spheres.radii < settings.clearance
        hit = "the table" if low.any() else "something on the table"
        raise MotionError(f"the path would hit {hit}")

    speed = (
        settings.contact_speed
        if move.touching or move.slow or move.escaping
        else settings.free_speed
    )
    force = min(settings.force_limit, move.force_limit)
    return Trajectory(joints, _times(joints, length, speed), force)


def _line(T_world_start: Array, move: Move) -> tuple[Array, Array, float]:
    """Positions and rotations a step apart, and the length of the way.

    The hand turns with the arm's swing about its base, and by the shortest way beyond that, so
    the wrist does not wind up.
    """
    origin, first = T_world_start[:3, 3], Rotation.from_matrix(T_world_start[:3, :3])
    (x, y), (u, v) = origin[:2], move.position[:2]
    swing = np.array([0, 0, np.arctan2(x * v - y * u, x * u + y * v)])
    rest = Rotation.from_rotvec(-swing) * Rotation.from_matrix(move.rotation) * first.inv()
    turn = _TURN_RADIUS * np.linalg.norm(rest.as_rotvec() + swing)
    length = float(max(np.linalg.norm(move.position - origin), turn))
    along = np.linspace(0, 1, int(length / _STEP) + 3)[:, None]
    turns = Rotation.from_rotvec(along * swing) * Rotation.from_rotvec(along * rest.as_rotvec())
    return origin + along * (move.position - origin), (turns * first).as_matrix(), length


def plan_all(
    start: Array, moves: list[Move], obstacles: Obstacles, settings: RobotSettings
) -> list[Trajectory]:
    trajectories = []
    for move in moves:
        trajectories.append(plan(start, move, obstacles, settings))
        start = trajectories[-1].joints[-1]
    return trajectories


def _times(joints: Array, length: float, speed: float) -> Array:
    """Speed up, cruise and slow down, within the joints' own speed limits."""
    steps = len(joints) - 1
    middles = (np.arange(steps) + 0.5) / steps * length
    speeds = np.minimum(np.sqrt(2 * _ACCELERATION * np.minimum(middles, length - middles)), speed)
    by_hand = length / steps / np.maximum(speeds, 1e-3)
    by_joints = np.abs(np.diff(joints, axis=0)) / (_JOINT_SPEED_SHARE * kinematics.TOP_SPEED)
    return np.concatenate([[0], np.maximum(by_hand, by_joints.max(axis=1)).clip(1e-4).cumsum()])
