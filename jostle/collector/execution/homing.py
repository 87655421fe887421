"""Bring the arm back to its park from wherever a fault or a killed process left it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage

from jostle.collector.cell.stillness import Stillness
from jostle.collector.execution.paths import at_height
from jostle.collector.execution.skills import HOOKED, HOOKED_WIDTH, Skills
from jostle.core.arrays import Array, Mask
from jostle.core.errors import MotionError, SceneError
from jostle.core.progress import Progress, silent
from jostle.core.transforms import transform
from jostle.robot.devices import Devices
from jostle.robot.hand import WIDEST_OPENING, Spheres
from jostle.robot.heightmap import Heightmap
from jostle.robot.motion import Move, from_above, is_at, to_park
from jostle.robot.scene import Scene, reaching_in
from jostle.robot.settings import RobotSettings
from jostle.vision.points import world_points

_TRIES = 4
_VOXEL = 0.01
_LOAD_REACH = 0.3
_GENTLE_FORCE = 15.0
_INSET = 0.1
_HARMLESS_FALL = 0.06
_PERSON_M = 0.2


def is_parked(devices: Devices, robot: RobotSettings) -> bool:
    return is_at(devices.arm.joints(), to_park(robot), robot.body)


class _Cancelled(Exception):
    pass


@dataclass(frozen=True)
class Homing:
    devices: Devices
    robot: RobotSettings
    stillness: Stillness
    may_go_on: Callable[[], bool] = lambda: True
    progress: Progress = silent

    def run(self) -> bool:
        """Set down any load and go to the park, in slow steps, each planned from a new frame.

        False if it was called off. That, or an error, leaves the arm at rest where it is.
        """
        gripper = self.devices.gripper
        if is_parked(self.devices, self.robot) and gripper.width() < HOOKED_WIDTH:
            return True
        try:
            for tries in range(_TRIES):
                self.progress("going to the park", tries / _TRIES)
                skills, load = self._observe()
                if _straighten(skills, load):
                    skills, load = self._observe()
                if _is_holding(skills):
                    _set_down(skills, load)
                if gripper.width() >= HOOKED_WIDTH:
                    gripper.move(min(gripper.width() + 0.02, WIDEST_OPENING))
                    skills = self._observe()[0]
                _rise(skills)
                if skills.closes_on_nothing():
                    _rise(skills := self._observe()[0])
                    _park(skills)
                    return True
        except _Cancelled:
            return False
        raise MotionError(HOOKED)

    def _observe(self) -> tuple[Skills, Array]:
        """Return skills for a new scene that leaves the hand's load out, and that load's points."""
        devices = self.devices
        for may_wait in (True, False):
            frame, joints = devices.camera.capture(), devices.arm.joints()
            points, opening = world_points(frame), devices.gripper.width()
            others = (points[..., 2] > 0.008) & (frame.depth > 0)
            others[others] = ~self.robot.body.covers(points[others], joints, opening)
            tips = self.robot.body.tips(joints)
            # After a fault, somebody may well come to take a thing out of the fingers.
            near = points[reaching_in(others, self.stillness.see(frame))] - tips
            if not (np.linalg.norm(near, axis=1) < _PERSON_M).any():
                break
            if not may_wait:
                raise SceneError("something that moves reaches in near the hand")
            self.stillness.wait(self.may_go_on)
        load = _load(points, others, tips)
        heightmap = Heightmap(frame, joints, opening, self.robot, load, devices.table_holes)
        if not self.may_go_on():
            raise _Cancelled
        scene = Scene(frame, np.zeros(frame.depth.shape, np.uint16), heightmap, self.robot)
        return Skills(devices, scene), points[load]


def _load(points: Array, others: Mask, tips: Array) -> Mask:
    """Return the pixels of what is joined to the fingers, and not to the table."""
    near = others & (np.abs(points - tips) < _LOAD_REACH).all(axis=-1)
    points = points[near]
    voxels = tuple(((points - tips + _LOAD_REACH) / _VOXEL).astype(int).T)
    solid = np.zeros((round(2 * _LOAD_REACH / _VOXEL) + 1,) * 3, bool)
    solid[voxels] = True
    things = ndimage.label(solid, np.ones((3, 3, 3)))[0][voxels]
    held = things[np.linalg.norm(points - tips, axis=1) < 0.06]
    near[near] = np.isin(things, np.setdiff1d(held, things[points[:, 2] < 0.02]))
    return near


def _holding(skills: Skills, load: Array) -> Move:
    """Return the move to where the hand is, with what is seen to hang from it as the load."""
    here = skills.here(skills.devices.gripper.width())
    reach = np.linalg.norm(load - here.position, axis=1).max(initial=0)
    return replace(here, load=Spheres.ball(reach) if len(load) else None)


def _straighten(skills: Skills, load: Array) -> bool:
    """Undo a posture left by hand guiding. Return False if paths can start from the present one."""
    here, robot = _holding(skills, load), skills.scene.robot
    if is_at(skills.devices.arm.joints(), here, robot.body):
        return False
    upright = skills.paths.over_pile(from_above(here.position, 0.0, here.opening))
    for goal in (here, upright, to_park(robot, here.opening)):
        move = replace(goal, load=here.load, by_joints=True, slow=True)
        if skills.is_safe([move]):
            skills.do([move])
            return True
    raise MotionError(
        "no way out of the arm's posture passes the checks: guide it by hand to well above the "
        "workspace, with the fingers down and the elbow up"
    )


def _is_holding(skills: Skills) -> bool:
    """Return whether the fingers hold something. If clear of all below, they close to find out."""
    gripper, tips = skills.devices.gripper, skills.here(0.0).position
    if gripper.width() < HOOKED_WIDTH or tips[2] < _HARMLESS_FALL:
        return False
    if tips[2] < skills.scene.heightmap.heights_at(tips) + 0.02:
        return True
    gripper.grasp()
    return gripper.width() >= HOOKED_WIDTH


def _set_down(skills: Skills, load: Array) -> None:
    """Set the load down where it is if the hand has room, or else on the freest spot."""
    scene, here = skills.scene, _holding(skills, load)
    heightmap, workspace = scene.heightmap, scene.robot.workspace
    under = here.position[2] - load[:, 2].min(initial=here.position[2] - 0.02)
    low, high = np.add(workspace.low, _INSET), np.add(workspace.high, -_INSET)
    spots = [np.array(xy) for xy in product(*np.linspace(low[:2], high[:2], 5).T)]
    start = here.position[:2]
    spots.sort(key=lambda xy: heightmap.tallest_near(xy, 0.1) + 0.1 * np.linalg.norm(xy - start))
    top = max(heightmap.top, float(heightmap.unknown_near(here.position, _INSET + under)))
    height = max(skills.paths.over_pile(here).position[2], top + under + 0.03)
    up = replace(at_height(here, height), escaping=height > here.position[2] + 0.002, slow=True)
    across = (replace(up, position=np.r_[xy, height], escaping=False) for xy in spots)
    for way in ([], *([up, over] for over in across)):
        above = way[-1] if way else here
        support = heightmap.tallest_near(above.position, 0.02)
        lowering = _lowering(scene, above, under)
        fall = (lowering or [above])[-1].position[2] - under - support
        is_harmless = workspace.spans(above.position) and fall < _HARMLESS_FALL
        if is_harmless and skills.is_safe(way + lowering):
            skills.do(way)
            skills.attempt(lowering)
            return
    raise MotionError("the arm holds something, and finds no way to set it down")


def _lowering(scene: Scene, above: Move, under: float) -> list[Move]:
    """Return moves down, until the load `under` the fingers rests or the hand has no room."""
    hand = scene.robot.body.hand(above.opening).moved(transform(above.rotation, above.position))
    clearance = scene.robot.clearance + 0.002
    spare = scene.heightmap.vertical_clearance(hand, clearance, touching=True).min()
    start, ceiling = above.position[2], scene.robot.workspace.high[2] - 0.005
    if (end := max(start - spare, under)) > min(start, ceiling) - 0.005:
        return []
    gently = replace(above, slow=True, force_limit=_GENTLE_FORCE)
    down = replace(at_height(gently, end), touching=True)
    return [at_height(gently, ceiling), down] if start > ceiling else [down]


def _park(skills: Skills) -> None:
    """Go to the park, in joint space if the straight way would flip a leaning hand's wrist."""
    park = replace(to_park(skills.scene.robot), slow=True)
    upright = replace(from_above(skills.here(0.0).position, 0.0, 0.0), slow=True, by_joints=True)
    ways = [park], [upright, park], [replace(park, by_joints=True)]
    skills.do(next(filter(skills.is_safe, ways), ways[0]))


def _rise(skills: Skills) -> None:
    """Raise the hand along its own axis if that can be done, or else straight up."""
    here, over_pile = skills.here(skills.devices.gripper.width()), skills.paths.over_pile
    if over_pile(here).position[2] < here.position[2] + 0.002:
        return
    drawn = replace(here, position=here.position - 0.05 * here.rotation[:, 2])
    for way in ([drawn, over_pile(drawn)], [over_pile(here)]):
        if skills.is_safe(moves := [replace(move, slow=True, escaping=True) for move in way]):
            skills.do(moves)
            return
    raise MotionError("no way up from where the arm stopped passes the checks")
