"""A table on which objects are posed and photographed one frame at a time, without physics."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from jostle.core.actions import Push
from jostle.core.episode import Episode
from jostle.core.frame import Calibration
from jostle.core.transforms import look_at
from jostle.robot import kinematics
from jostle.robot.settings import RobotSettings
from jostle.sim import meshes, textures
from jostle.sim.noise import SensorNoise
from jostle.sim.panda import SimArm
from jostle.sim.world import Light, World
from tests.helpers import CAMERA, episode_of

WOOD, LAMINATE, MAT = (0.72, 0.58, 0.42), (0.68, 0.68, 0.66), (0.42, 0.52, 0.5)
ROBOT = RobotSettings()
_LAMP = (-0.6, -0.9, 1.4)
_FINGER_RADIUS, _RUN_UP = 0.01, 0.02
_INTRUDER = 1000


@dataclass(frozen=True, eq=False)
class Scene:
    episode: Episode
    truth: np.ndarray
    """(T, H, W) ids. Objects count from 1 in the order in which they were put down."""
    intruder: np.ndarray
    """(T, H, W) bool: the arm, a hand, or the arm's shadow on the table."""
    mistaken: np.ndarray | None = None
    """(T, H, W): the answers of a scripted segmenter, where the case is about its mistake."""


@dataclass
class _Object:
    body: int
    vertices: np.ndarray
    centre_of_mass: np.ndarray
    rotation: Rotation
    position: np.ndarray


class Stage:
    """The table top is z = 0. In the image, +x is down and +y is right."""

    def __init__(self, seed, table=WOOD, right_edge=0.7):
        self._rng = np.random.default_rng(seed)
        self._world, self._scratch = World(), tempfile.TemporaryDirectory()
        self._objects, self._intruders, self._arm = {}, [], None
        self._frames, self._truth, self._masks, self._actions = [], [], [], []
        self.camera = CAMERA
        """Where the camera really is. Frames always claim `CAMERA`."""
        self.zoom = 1
        """Frames have this many times 640x480 pixels each way."""
        streaks = sum(
            strength * cv2.resize(self._rng.standard_normal(cells), (512, 512))
            for strength, cells in ((0.04, (96, 6)), (0.02, (256, 64)), (0.03, (5, 5)))
        )
        grain = np.clip(255 * (1 + streaks[..., None]) * table, 0, 255).astype(np.uint8)
        top = self._textured(meshes.box((1.4, 0.7 + right_edge, 0.04)), grain)
        self._world.add([top], 0, (0.45, (right_edge - 0.7) / 2, -0.02))
        if right_edge < 0.7:
            floor = replace(meshes.box((3, 3, 0.1)), color=(0.3, 0.3, 0.33))
            self._world.add([floor], 0, (0, 0, -0.75))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._world.close()
        self._scratch.cleanup()

    def printed(self, part, seed):
        return self._textured(part, textures.printed(np.random.default_rng(seed)))

    def put(self, parts, x, y, euler=(0, 0, 0), on=0.0, instead_of=None):
        """Rest an object on the table, or on something `on` metres high. Returns its true id."""
        parts = parts if isinstance(parts, list) else [parts]
        if instead_of:
            self.take_away(instead_of)
        index = instead_of or len(self._objects) + 1
        body = self._world.add(parts, 0)
        vertices = np.concatenate([part.mesh.vertices for part in parts])
        rotation = Rotation.from_euler("xyz", euler)
        self._objects[index] = _Object(
            body, vertices, self._world.position(body), rotation, np.array([x, y, 0.0])
        )
        self._rest(index, on)
        return index

    def move(self, index, shift, turn=(0, 0, 0)):
        """Shift an object over the table, and turn it by a rotation vector in the world frame."""
        each = self._objects[index]
        each.position[:2] += shift
        each.rotation = Rotation.from_rotvec(turn) * each.rotation
        self._rest(index)

    def push(self, index, shift, yaw=0.0):
        """Slide an object, and record the push through its origin that would have done it."""
        each = self._objects[index]
        direction = np.divide(shift, np.linalg.norm(shift))
        vertices = each.rotation.apply(each.vertices)
        sides = ConvexHull(vertices[:, :2]).equations
        facing = sides[:, :2] @ direction
        reach = (sides[facing < -1e-6, 2] / facing[facing < -1e-6]).min()
        touch = each.position[:2] - (reach + _FINGER_RADIUS) * direction
        height = min(0.012, np.ptp(vertices[:, 2]) / 2)
        self.record_push(touch - _RUN_UP * direction, touch + shift, height)
        self.move(index, shift, (0, 0, yaw))

    def record_push(self, start, end, height=0.012):
        self.record(Push, start=(*start, height), end=(*end, height))

    def record(self, kind, **fields):
        self._actions.append(kind(before=len(self._frames) - 1, **fields))

    def take_away(self, index):
        self._world.place(self._objects[index].body, (50, 0, 0))

    def arm_to(self, fingertips):
        """Pose the Panda with its hand pointing down. The first call puts it on the table."""
        point = np.array(fingertips)
        joints = kinematics.top_down_joints(point, kinematics.nearest_yaw(point, 0.0))
        if self._arm is None:
            self._arm = SimArm(self._world, joints).body
            self._intruders.append(self._arm)
        for joint, angle in enumerate(joints):
            self._world.bullet.resetJointState(self._arm, joint, angle)

    def arm_shadow(self, frame):
        """(H, W) from 0 to 1: how far the arm hides the lamp from each pixel's point."""
        lamp = Calibration(300, 300, 159.5, 119.5, T_world_camera=look_at(_LAMP, (0.5, 0, 0)))
        _, arm = self._world.render(lamp, (320, 240), Light(), [self._arm])
        rows, columns = np.indices(frame.depth.shape)
        x, y = (columns - CAMERA.cx) / CAMERA.fx, (rows - CAMERA.cy) / CAMERA.fy
        points = np.stack([x, y, np.ones_like(x)], -1) * frame.depth[..., None]
        T_lamp_camera = np.linalg.inv(lamp.T_world_camera) @ CAMERA.T_world_camera
        pixels = lamp.project(points @ T_lamp_camera[:3, :3].T + T_lamp_camera[:3, 3])
        soft = cv2.GaussianBlur(arm.astype(np.float32), (0, 0), 0.8)
        return cv2.remap(soft, pixels.astype(np.float32), None, cv2.INTER_LINEAR)

    def view(self, without=None, passing=None):
        """A noise-free frame and its ids, less one object, or with the parts of a passer-by."""
        passers = [self._world.add(passing, 0)] if passing else []
        if without:
            self.take_away(without)
        bodies = [each.body for each in self._objects.values()]
        zoom = self.zoom
        frame, ids = self._world.render(
            self.camera.scaled(zoom, zoom),
            (640 * zoom, 480 * zoom),
            Light(_LAMP, 0.65, 0.4),
            bodies + self._intruders + passers,
        )
        if without:
            self._rest(without)
        for body in passers:
            self._world.remove(body)
        ids[ids > len(bodies)] = _INTRUDER
        return replace(frame, calibration=CAMERA.scaled(zoom, zoom)), ids

    def shoot(self, frame=None, ids=None):
        """Add a frame to the episode: the present view, or a retouched one."""
        if frame is None:
            frame, ids = self.view()
        self._frames.append(SensorNoise().apply(frame, self._rng))
        self._masks.append(ids == _INTRUDER)
        self._truth.append(ids * (ids != _INTRUDER))

    def scene(self):
        episode = episode_of(self._frames, actions=tuple(self._actions), workspace=ROBOT.workspace)
        return Scene(episode, np.stack(self._truth), np.stack(self._masks))

    def _textured(self, part, image):
        return replace(part, texture=textures.save(image, Path(self._scratch.name)))

    def _rest(self, index, on=0.0):
        each = self._objects[index]
        each.position[2] = on - each.rotation.apply(each.vertices)[:, 2].min()
        centre = each.position + each.rotation.apply(each.centre_of_mass)
        self._world.place(each.body, centre, each.rotation.as_quat())


def plain(part, *color):
    return replace(part, color=color)


def limb(points, radius, color):
    """Rods from point to point, with a ball at every joint."""
    points = np.asarray(points, float)
    parts = [meshes.moved(meshes.rounded([2 * radius] * 3), point) for point in points]
    for start, step in zip(points[:-1], np.diff(points, axis=0), strict=True):
        length = np.linalg.norm(step)
        euler = (0, np.arccos(step[2] / length), np.arctan2(step[1], step[0]))
        parts.append(meshes.moved(meshes.cylinder(radius, length), start + step / 2, euler))
    return [plain(part, *color) for part in parts]


def hand(x, y, z):
    """A hand, palm down at this point, and its forearm, which comes from +y."""
    skin = (0.87, 0.65, 0.53)
    parts = [plain(meshes.rounded((0.085, 0.105, 0.032), 2.6), *skin)]
    parts += limb([(0, 0.06, 0.005), (0.06, 0.36, 0.06)], 0.028, skin)
    parts += limb([(-0.03, 0.02, 0), (-0.06, -0.01, -0.008), (-0.072, -0.04, -0.015)], 0.011, skin)
    for across, length in ((-0.03, 0.072), (-0.01, 0.08), (0.01, 0.075), (0.03, 0.058)):
        tip = (1.4 * across, -0.04 - length, -0.015)
        parts += limb([(across, -0.04, 0), tip], 0.009, skin)
    return [meshes.moved(part, (x, y, z)) for part in parts]


def recolored(frame, color):
    return replace(frame, color=np.clip(color, 0, 255).astype(np.uint8))


def without_depth(frame, mask):
    return replace(frame, depth=frame.depth * ~mask)


def as_glass(frame, behind, mask):
    """The object in `mask`, made clear: the table a little bent, a faint rim, and highlights."""
    inside = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)
    rows, columns = np.indices(mask.shape, np.float32)
    across = (columns - columns[mask].mean()).astype(np.float32)
    through = cv2.remap(behind.color, columns - 0.25 * across, rows, cv2.INTER_LINEAR)
    rim = np.exp(-inside / 2)
    streak = np.exp(-(((inside - 7) / 1.5) ** 2)) * np.clip(-across / inside.max() - 0.4, 0, 1)
    color = 0.84 * through + 0.14 * frame.color
    color = color * (1 - 0.35 * rim[..., None]) + 170 * streak[..., None]
    return without_depth(recolored(frame, np.where(mask[..., None], color, frame.color)), mask)
