"""Moves of the hand, checked before they can become trajectories."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.errors import MotionError
from jostle.robot.body import Body
from jostle.robot.collision import (
    Surroundings,
    check_carried,
    check_collisions,
    check_keep_out,
    check_workspace,
)
from jostle.robot.devices import Trajectory
from jostle.robot.hand import Spheres
from jostle.robot.kinematics import nearest_yaw, pointing_down
from jostle.robot.settings import RobotSettings

_STEP = 0.003
_TURN_RADIUS = 0.11
"""The hand's ends move this many metres for a radian of turn."""
_LARGEST_JOINT_STEP = 0.06
"""If a joint turns more radians than this between two checked postures, the arm would flip over."""
_SAME_POSTURE = 0.05
_ASIDE = 0.02
"""A load that moves fewer metres than this across the table is only lifted or lowered."""
_ACCELERATION = 2.0
_JOINT_SPEED_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Move:
    """A move takes the fingertips to a position, in a straight line."""

    position: Array
    rotation: Array
    """The grasp frame ends with this (3, 3) rotation in the world."""
    opening: float
    """The fingers are this many metres apart during the move."""
    touching: bool = False
    """If true, the fingers, and only they, may touch objects. Such a move is slow."""
    slow: bool = False
    """If true, the move is slow even though it touches nothing."""
    force_limit: float = np.inf
    """The move stops at this many newtons, if that is lower than the robot's own limit."""
    escaping: bool = False
    """If true, the arm rises out of space that it hides. No part may get deeper than it began."""
    load: Spheres | None = None
    """What the fingers hold stays within these spheres, in the grasp frame."""
    by_joints: bool = False
    """If true, the line is straight in the joints instead, and may start from any posture."""


def from_above(position: Array, yaw: float, opening: float) -> Move:
    return Move(position, pointing_down(nearest_yaw(position, yaw)), opening)


def to_park(robot: RobotSettings, opening: float = 0.0) -> Move:
    return from_above(np.array(robot.park), 0.0, opening)


def posture_of(move: Move, body: Body) -> Array:
    """Return the joints that the move ends with, or NaN."""
    return body.inverse_kinematics(move.position[None], move.rotation[None])[0]


def is_at(joints: Array, move: Move, body: Body) -> bool:
    """Return whether the arm is where the move ends, elbow and wrist included."""
    near = np.linalg.norm(body.tips(joints) - move.position) < 0.01
    return bool(near and np.abs(posture_of(move, body) - joints).max() < _SAME_POSTURE)


def plan(start: Array, move: Move, around: Surroundings, settings: RobotSettings) -> Trajectory:
    """Return the trajectory from joints `start`, or raise a `MotionError` that names the check."""
    numbers, body = [*start, *move.position, *move.rotation.flat, move.opening], settings.body
    if not np.isfinite(numbers).all() or np.linalg.norm(move.position) > 2:
        raise MotionError("the target is not a number, or far out of reach")
    joints, length = (_joint_line if move.by_joints else _hand_line)(start, move, body)
    if not body.within_limits(joints).all():
        raise MotionError("the path passes a joint limit")
    if np.abs(np.diff(joints, axis=0)).max() > _LARGEST_JOINT_STEP:
        raise MotionError("the path passes too near a singular posture")
    poses = body.pose(joints)
    tips = poses[:, :3, 3]
    if np.hypot(*tips[:, :2].T).min() < 0.25:
        raise MotionError("the path comes too near the arm's own base")
    if move.touching and not settings.workspace.contains(tips, 0.002).all():
        raise MotionError("the fingers would touch outside the workspace")

    slow = move.touching or move.slow or move.escaping
    spheres, clearance = body.spheres(joints, move.opening), settings.clearance
    escaping = move.escaping and tips[-1, 2] > tips[0, 2]
    check_collisions(spheres, around, clearance, move.touching, escaping)
    check_keep_out(spheres, around, clearance, "the arm")
    if settings.confined:
        check_workspace(spheres, settings.workspace)
    if move.load:
        check_keep_out(load := move.load.moved(poses), around, clearance, "what it holds")
        if np.ptp(tips[:, :2], axis=0).max() > _ASIDE:
            check_carried(load, around, clearance)
        lowest = load.bottoms.min(axis=1)
        # Only slowly may it be set down. On the way up, it is not known to hang as low as it could.
        if not slow and lowest.min() < min(lowest[0] - clearance, 0):
            raise MotionError("what the arm holds would hit the table")

    times = _times(joints, length, settings.contact_speed if slow else settings.free_speed, body)
    return Trajectory(joints, times, min(settings.force_limit, move.force_limit))


def plan_all(
    start: Array, moves: list[Move], around: Surroundings, settings: RobotSettings
) -> list[Trajectory]:
    trajectories = []
    for move in moves:
        trajectories.append(plan(start, move, around, settings))
        start = trajectories[-1].joints[-1]
    return trajectories


def _hand_line(start: Array, move: Move, body: Body) -> tuple[Array, float]:
    """Return postures a step apart along a straight line, and the length of the way.

    The hand turns with the arm's swing about its base, and by the shortest way beyond that, so
    the wrist does not wind up.
    """
    T_world_start = body.pose(start)
    origin, first = T_world_start[:3, 3], Rotation.from_matrix(T_world_start[:3, :3])
    (x, y), (u, v) = origin[:2], move.position[:2]
    swing = np.array([0, 0, np.arctan2(x * v - y * u, x * u + y * v)])
    rest = Rotation.from_rotvec(-swing) * Rotation.from_matrix(move.rotation) * first.inv()
    turn = _TURN_RADIUS * np.linalg.norm(rest.as_rotvec() + swing)
    length = float(max(np.linalg.norm(move.position - origin), turn))
    along = np.linspace(0, 1, int(length / _STEP) + 3)[:, None]
    turns = Rotation.from_rotvec(along * swing) * Rotation.from_rotvec(along * rest.as_rotvec())
    positions = origin + along * (move.position - origin)
    joints = body.inverse_kinematics(positions, (turns * first).as_matrix())
    if np.isnan(joints).any():
        raise MotionError("the path leaves the arm's reach")
    if np.abs(start - joints[0]).max() > _SAME_POSTURE:
        raise MotionError("the arm is not in a posture that paths can start from")
    return joints + (1 - along) * (start - joints[0]), length


def _joint_line(start: Array, move: Move, body: Body) -> tuple[Array, float]:
    """Return postures on a line in joint space, and how far any part or the load travels."""
    if np.isnan(end := posture_of(move, body)).any():
        raise MotionError("the path leaves the arm's reach")
    rough = np.linspace(start, end, 21)
    parts = [body.spheres(rough, move.opening)]
    parts += [move.load.moved(body.pose(rough))] if move.load else []
    steps = (np.linalg.norm(np.diff(part.centres, axis=0), axis=-1).max() for part in parts)
    length = 20 * float(max(steps))
    count = max(length / _STEP, 2 * np.abs(end - start).max() / _LARGEST_JOINT_STEP)
    return np.linspace(start, end, int(count) + 3), length


def _times(joints: Array, length: float, speed: float, body: Body) -> Array:
    """Speed up, cruise and slow down, within the joints' own speed limits."""
    steps = len(joints) - 1
    middles = (np.arange(steps) + 0.5) / steps * length
    speeds = np.minimum(np.sqrt(2 * _ACCELERATION * np.minimum(middles, length - middles)), speed)
    by_hand = length / steps / np.maximum(speeds, 1e-3)
    top = _JOINT_SPEED_SHARE * body.model.top_speeds(joints).min(axis=0)
    by_joints = np.abs(np.diff(joints, axis=0)) / top
    return np.concatenate([[0], np.maximum(by_hand, by_joints.max(axis=1)).clip(1e-4).cumsum()])
