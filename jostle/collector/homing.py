"""Bring the arm back to its park from wherever a fault or a killed process left it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from jostle.collector.paths import at_height, from_above
from jostle.collector.scene import Scene
from jostle.collector.skills import HOOKED, HOOKED_WIDTH, Skills
from jostle.core.arrays import Array, Mask
from jostle.core.errors import MotionError
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.robot import kinematics
from jostle.robot.body import on_robot, placed_hands
from jostle.robot.devices import Devices
from jostle.robot.motion import Move
from jostle.robot.obstacles import Obstacles, world_points
from jostle.robot.settings import RobotSettings

_TRIES = 4
_VOXEL = 0.01
_LOAD_REACH = 0.3
_GENTLE_FORCE = 15.0
_INSET = 0.08
_HARMLESS_FALL = 0.06


def is_parked(devices: Devices, robot: RobotSettings) -> bool:
    return bool(np.linalg.norm(kinematics.fingertips(devices.arm.joints()) - robot.park) < 0.01)


def come_home(devices: Devices, robot: RobotSettings, progress: Progress = silent) -> None:
    """Each step is planned from a new frame, and is slow. What the hand holds is set down first.

    A `MotionError` leaves the arm at rest where it is.
    """
    if is_parked(devices, robot) and devices.gripper.width() < HOOKED_WIDTH:
        return None
    for tries in range(_TRIES):
        progress("going to the park", tries / _TRIES)
        skills, load = _look(devices, robot)
        if _is_carrying(skills):
            _lower(skills, load)
        if devices.gripper.width() >= HOOKED_WIDTH:
            devices.gripper.move(min(devices.gripper.width() + 0.02, kinematics.WIDEST_OPENING))
            skills = _look(devices, robot)[0]
        _rise(skills)
        if skills.closes_on_nothing():
            skills = _look(devices, robot)[0]
            _rise(skills)
            return skills.do([replace(skills.paths.park(0.0), slow=True)])
    raise MotionError(HOOKED)


def _look(devices: Devices, robot: RobotSettings) -> tuple[Skills, Array]:
    """The scene, without what hangs in the fingers; and the points of that."""
    frame, joints, opening = devices.camera.capture(), devices.arm.joints(), devices.gripper.width()
    load = _load(frame, joints, opening)
    obstacles = Obstacles(frame, joints, opening, robot.workspace, load)
    scene = Scene(frame, np.zeros(frame.depth.shape, np.uint16), obstacles, robot)
    return Skills(devices, scene), world_points(frame)[load]


def _load(frame: Frame, joints: Array, opening: float) -> Mask:
    """What is joined to the fingers, and not to the table."""
    points, tips = world_points(frame), kinematics.fingertips(joints)
    near = (np.abs(points - tips) < _LOAD_REACH).all(axis=-1) & (frame.depth > 0)
    near &= points[..., 2] > 0.008
    near[near] = ~on_robot(points[near], joints, opening)
    points = points[near]
    voxels = tuple(((points - tips + _LOAD_REACH) / _VOXEL).astype(int).T)
    solid = np.zeros((round(2 * _LOAD_REACH / _VOXEL) + 1,) * 3, bool)
    solid[voxels] = True
    things = ndimage.label(solid, np.ones((3, 3, 3)))[0][voxels]
    held = things[np.linalg.norm(points - tips, axis=1) < 0.06]
    near[near] = np.isin(things, np.setdiff1d(held, things[points[:, 2] < 0.02]))
    return near


def _is_carrying(skills: Skills) -> bool:
    """Clear of all that is under them, the fingers may close to find out."""
    gripper, tips = skills.devices.gripper, skills.here(0.0).position
    if gripper.width() < HOOKED_WIDTH or tips[2] < _HARMLESS_FALL:
        return False
    if tips[2] < skills.scene.obstacles.heights_at(tips) + 0.02:
        return True
    gripper.grasp()
    return gripper.width() >= HOOKED_WIDTH


def _lower(skills: Skills, load: Array) -> None:
    """Onto whatever is under it, as far as the hand has room."""
    scene, here = skills.scene, skills.here(skills.devices.gripper.width())
    workspace = scene.robot.workspace
    under = here.position[2] - load[:, 2].min(initial=here.position[2] - 0.02)
    if not workspace.contains(here.position * (1, 1, 0)):
        inside = np.clip(
            here.position, np.add(workspace.low, _INSET), np.add(workspace.high, -_INSET)
        )
        high = max(here.position[2], scene.obstacles.top + under + 0.03)
        over = at_height(from_above(inside, 0.0, here.opening), high)
        skills.do([replace(move, slow=True) for move in (at_height(here, high), over)])
        here = skills.here(here.opening)
    hand = placed_hands(here.position[None], here.rotation[None], np.array([here.opening]))
    room = scene.obstacles.headroom(hand, scene.robot.clearance + 0.002, touching=True).min()
    depth, ceiling = min(room, here.position[2] - under), workspace.high[2] - 0.005
    gently = replace(here, slow=True, force_limit=_GENTLE_FORCE)
    down = at_height(gently, here.position[2] - depth)
    moves = [at_height(gently, max(ceiling, down.position[2]))] * bool(here.position[2] > ceiling)
    moves += [replace(down, touching=True)] * bool(down.position[2] < ceiling)
    if depth > _HARMLESS_FALL or (depth > 0.005 and skills.is_safe(moves)):
        skills.attempt(moves)


def _rise(skills: Skills) -> None:
    """Along the hand's own axis if that can be done, or else straight up."""
    here = skills.here(skills.devices.gripper.width())
    drawn = replace(here, position=here.position - 0.05 * here.rotation[:, 2])
    ways: list[list[Move]] = [
        [drawn, skills.paths.over_pile(drawn)],
        [skills.paths.over_pile(here)],
    ]
    for way in ways if ways[1][0].position[2] > here.position[2] + 0.002 else ():
        if skills.is_safe(moves := [replace(move, slow=True, escaping=True) for move in way]):
            skills.do(moves)
            break
