"""Straight moves of a downward hand, checked before they can become trajectories."""

from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import MotionError
from jostle.robot import kinematics
from jostle.robot.body import moving_spheres
from jostle.robot.devices import Trajectory
from jostle.robot.obstacles import Obstacles
from jostle.robot.settings import RobotSettings

_STEP = 0.003
_TURN_RADIUS = 0.11
"""How far the hand's ends move for a radian of yaw."""
_ACCELERATION = 2.0
_JOINT_SPEED_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Move:
    """To a fingertip position, in a straight line."""

    position: Array
    yaw: float
    opening: float
    """The fingers' during the move."""
    touching: bool = False
    """The fingers, and only they, may touch objects. Such a move is slow."""


def plan(start: Array, move: Move, obstacles: Obstacles, settings: RobotSettings) -> Trajectory:
    """The trajectory from joints `start`, or a `MotionError` that says which check failed."""
    origin, yaw = kinematics.fingertips(start), kinematics.closing_yaw(start)
    length = max(float(np.linalg.norm(move.position - origin)), _TURN_RADIUS * abs(move.yaw - yaw))
    if not np.isfinite([*start, *move.position, move.yaw, move.opening]).all() or length > 2:
        raise MotionError("the target is not a number, or far out of reach")
    along = np.linspace(0, 1, int(length / _STEP) + 3)
    positions = origin + along[:, None] * (move.position - origin)
    joints = kinematics.top_down_joints(positions, yaw + along * (move.yaw - yaw))
    if np.isnan(joints).any():
        raise MotionError("the path leaves the arm's reach")
    if np.abs(joints[0] - start).max() > 0.05:
        raise MotionError("the arm is not in a posture with the hand pointing down")
    if ((joints < kinematics.LOWER) | (joints > kinematics.UPPER)).any():
        raise MotionError("the path passes a joint limit")
    if np.hypot(*positions[:, :2].T).min() < 0.25:
        raise MotionError("the path comes too near the arm's own base")
    if move.touching and not settings.workspace.contains(positions, 0.002).all():
        raise MotionError("the fingers would touch outside the workspace")

    spheres = moving_spheres(joints, move.opening)
    above_table = spheres.centres[..., 2] - spheres.radii
    room = obstacles.headroom(spheres, settings.clearance)
    if move.touching:
        room[:, spheres.fingers] = above_table[:, spheres.fingers] - settings.clearance
    # An arm that a force stopped may rest just within the clearance. It may leave, not go deeper.
    if (room < np.clip(room[0] - 1e-6, -settings.clearance / 2, 0)).any():
        hit = "the table" if (above_table < settings.clearance).any() else "something on the table"
        raise MotionError(f"the path would hit {hit}")

    speed = settings.contact_speed if move.touching else settings.free_speed
    return Trajectory(joints, _times(joints, length, speed), settings.force_limit)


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
