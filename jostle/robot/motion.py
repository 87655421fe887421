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
"""How far the hand's ends move for a radian of turn."""
_LARGEST_JOINT_STEP = 0.06
"""Radians from one checked posture to the next. More means that the arm would flip over."""
_SAME_POSTURE = 0.05
_ASIDE = 0.02
"""A load that moves less across the table is only lifted or lowered."""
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
    load: Spheres | None = None
    """All that what the fingers hold could fill, in the grasp frame."""
    by_joints: bool = False
    """The line is straight in the joints instead, and may start from any posture."""


def from_above(position: Array, yaw: float, opening: float) -> Move:
    return Move(position, pointing_down(nearest_yaw(position, yaw)), opening)


def to_park(robot: RobotSettings, opening: float = 0.0) -> Move:
    return from_above(np.array(robot.park), 0.0, opening)


def posture_of(move: Move, body: Body) -> Array:
    """The joints that it ends with, or NaN."""
    return np.asarray(body.inverse_kinematics(move.position[None], move.rotation[None])[0])


def is_at(joints: Array, move: Move, body: Body) -> bool:
    """Also false with the elbow or the wrist elsewhere, as after guiding by hand."""
    near = np.linalg.norm(body.tips(joints) - move.position) < 0.01
    return bool(near and np.abs(posture_of(move, body) - joints).max() < _SAME_POSTURE)


def plan(start: Array, move: Move, around: Surroundings, settings: RobotSettings) -> Trajectory:
    """The trajectory from joints `start`, or a `MotionError` that says which check failed."""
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
    """Postures a step apart, and the length of the way.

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
    joints = body.inverse_kinematics(
        origin + along * (move.position - origin), (turns * first).as_matrix()
    )
    if np.isnan(joints).any():
        raise MotionError("the path leaves the arm's reach")
    if np.abs(start - joints[0]).max() > _SAME_POSTURE:
        raise MotionError("the arm is not in a posture that paths can start from")
    return joints + (1 - along) * (start - joints[0]), length


def _joint_line(start: Array, move: Move, body: Body) -> tuple[Array, float]:
    """Its length is by whichever part of the robot, or its load, moves most."""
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
