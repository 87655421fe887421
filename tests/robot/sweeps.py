"""Give the robot program any frame and masks, and judge what it sends by PyBullet's own meshes."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from scipy.spatial import KDTree

from jostle.collector.cell.stillness import Stillness
from jostle.collector.episode import EpisodeRunner
from jostle.collector.execution.homing import Homing
from jostle.collector.perception import Perception
from jostle.collector.reset.rebuild_pile import Reset
from jostle.core.errors import CellFault
from jostle.core.segmenter import Segmentation
from jostle.robot.devices import Devices
from jostle.robot.motion import posture_of, to_park
from jostle.sim import meshes
from jostle.sim.panda import FINGERS, SimArm, SimGripper
from jostle.sim.world import Light, World
from jostle.vision.masks import erode, renumbered
from jostle.vision.points import world_points
from jostle.workflow.config import load_config

STAND = {"low": [0.88, -0.1, -0.1], "high": [1.1, 0.1, 1.0]}
LAB = (
    Path(__file__).parents[2] / "configs/franka-realsense.yaml",
    [
        *("collector.arm.address=127.0.0.1", "collector.camera.serial=1"),
        *("collector.robot.model=fr3", "collector.robot.table_height=-0.02"),
        "collector.robot.workspace={low: [0.2, -0.44, -0.02], high: [0.8, 0.4, 0.55]}",
        f"collector.robot.keep_out=[{STAND}]",
        *("collector.pushes=1", "collector.grasps=1", "collector.grasping.room_pushes=1"),
        *("collector.reset.most_actions=1", "collector.reset.fewest_objects=1"),
        *("collector.reset.still_seconds=0", "collector.grasping.exposures=1"),
    ],
)
"""The shipped config as a lab would fill it in, with a short episode. Its arm is never opened."""
DEPTHS = ("true", "sunken", "raised", "tilted", "scaled", "holes", "spikes", "noise", "flat")
MASKS = ("true", "shifted", "merged", "blobs", "everything", "bands")
GLASSES = ("blank", "patchy", "outline", "refracting")
"""What the sensor makes of one: no depth; that, mixed with the depth of what is behind it; no depth
at its rim alone; or readings beyond what is behind it."""


def lab_settings(*changes):
    changes = [*LAB[1], *(f"collector.{each}" for each in changes)]
    return load_config(LAB[0], changes).collector.over_table()


def with_a_box(rng, *changes):
    """A post or a beam, in or near the workspace."""
    low = rng.uniform((0.3, -0.15, -0.02), (0.75, 0.45, 0.5)) * (1, 1, rng.random() < 0.5)
    box = {"low": low.tolist(), "high": (low + rng.uniform(0.02, (0.1, 0.1, 0.4))).tolist()}
    return lab_settings(f"robot.keep_out={[STAND, box]}", *changes)


def spoiled(frame, ids, depth, masks, rng):
    def blobs(cells):
        return cv2.resize(rng.standard_normal((cells, cells)), ids.shape[::-1])

    true, amount = frame.depth, rng.uniform(0.01, 0.08)
    junk = rng.choice([np.nan, np.inf, -1, 0, 0.05, 60], true.shape)
    wrong = {
        "true": true,
        "sunken": true + amount * (ids == 0),
        "raised": true - amount,
        "tilted": true + amount * np.linspace(-1, 1, true.shape[1]),
        "scaled": true * rng.uniform(0.9, 1.1),
        "holes": true * (blobs(12) < 0.8),
        "spikes": np.where(rng.random(true.shape) < 1e-4, junk, true),
        "noise": true + amount / 4 * blobs(30),
        "flat": np.full_like(true, np.median(true)),
    }[depth]
    labels = {
        "true": ids,
        "shifted": np.roll(ids, rng.integers(-25, 25, 2), (0, 1)),
        "merged": ids > 0,
        "blobs": cv2.connectedComponents((blobs(10) > 0.5).astype(np.uint8))[1],
        "everything": np.ones_like(ids),
        "bands": np.indices(ids.shape)[1] // 80 * (ids > 0),
    }[masks]
    frame = replace(frame, depth=np.where(true > 0, wrong, 0).astype(np.float32))
    return frame.checked(), renumbered(labels.astype(np.uint16))


def glassware(rng, x, y):
    """The parts of a bottle, a stemmed glass or a vase that widens, 15 to 35 cm tall."""
    height, radius = rng.uniform((0.15, 0.025), (0.35, 0.045))
    # Each is a cone: its share of the height, and of the radius at its foot and at its top.
    cones = [
        [(0.6, 1, 1), (0.15, 1, 0.35), (0.25, 0.35, 0.35)],
        [(0.03, 1, 1), (0.42, 0.12, 0.12), (0.2, 0.12, 1), (0.35, 1, 0.9)],
        [(1, 0.7, 1.4)],
    ][rng.integers(3)]
    parts, base = [], 0.0
    for share, foot, top in cones:
        cone = meshes.cylinder(foot * radius, share * height, top * radius)
        parts.append(meshes.moved(cone, (x, y, base - cone.mesh.bounds[0, 2])))
        base += share * height
    return parts


def with_glass(frame, kind, rng, area):
    """The frame with a glass thing on a free spot of `area` that is in view; and its parts."""
    points = world_points(frame)[frame.depth > 0]
    table, raised = points[np.abs(points[:, 2]) < 0.004], points[points[:, 2] > 0.01]
    spots = rng.choice(table[area.spans(table)], 200)[:, :2]
    gaps = KDTree(raised[:, :2]).query(spots)[0]
    parts = glassware(rng, *spots[np.argmax((gaps > 0.07) * 2 + (gaps < 0.13))])
    with World() as world:
        size = frame.depth.shape[::-1]
        alone, ids = world.render(frame.calibration, size, Light(), [world.add(parts, 0)])
    glass = (ids > 0) & ((alone.depth < frame.depth) | (frame.depth == 0))
    patches = cv2.resize(rng.standard_normal((80, 100)), size) > 0.3
    depth = {
        "blank": 0,
        "patchy": frame.depth * (patches & erode(glass, 2)),
        "outline": frame.depth * erode(glass, 3),
        "refracting": frame.depth * 1.1,
    }[kind]
    return replace(frame, depth=np.where(glass, depth, frame.depth).astype(np.float32)), parts


@dataclass
class Recorder:
    """An `Arm` and a `Gripper` that arrive wherever they are sent, and always catch something."""

    posture: np.ndarray
    opening: float = 0.0
    motions: list = field(default_factory=list)
    actions: set = field(default_factory=set)

    def joints(self):
        return self.posture

    def follow(self, trajectory):
        trajectory.check(self.posture)
        self.motions.append(SimpleNamespace(joints=trajectory.joints, opening=self.opening))
        self.posture = trajectory.joints[-1]
        return True

    def width(self):
        return self.opening

    def move(self, width):
        self.opening = width

    def grasp(self):
        self.opening *= 0.8


def sent_for(frame, ids, settings, rng, everything=False):
    """An episode's push and grasp; with `everything`, also a reset, and homing from mid-action."""
    robot, frame = settings.robot, replace(frame, time=time.time())
    park = posture_of(to_park(robot), robot.body)
    camera = SimpleNamespace(capture=lambda: frame, exposures=lambda _: [])
    segmenter = SimpleNamespace(segment=lambda _: Segmentation(ids, np.ones(ids.max())))
    devices = Devices(arm := Recorder(park), arm, camera)
    runner = EpisodeRunner(devices, segmenter, "any", settings, rng, Stillness(0))
    with suppress(CellFault):
        runner.run()
    arm.actions = {action.kind for action in runner.episode.actions}
    if everything:
        with suppress(CellFault):
            arm.posture, arm.opening = park, 0.0
            Reset(Perception(devices, segmenter, robot, Stillness(0)), settings, rng).run()
        with suppress(CellFault):
            if arm.motions:
                stopped = arm.motions[rng.integers(len(arm.motions))]
                arm.posture, arm.opening = rng.choice(stopped.joints), stopped.opening
            Homing(devices, robot, Stillness(0)).run()
    return arm


def min_gaps(motions, robot, stride=3, glass=None):
    """Metres from the links to the table, the boxes and the parts of a `glass` thing, and from the
    fingers to the workspace's sides and top. Each is negative for a breach."""
    gaps = dict.fromkeys(("table", "keep_out", "workspace", "glass"), 0.05)
    with World() as world:
        arm = SimArm(world, np.zeros(7), robot.body.base_height)
        gripper = SimGripper(world, arm)

        def solid(low, high):
            body = world.add([meshes.box(np.subtract(high, low))], 0, np.add(low, high) / 2)
            world.make_exact(body)
            return body

        walls, (low, high) = [], np.array([robot.workspace.low, robot.workspace.high])
        for axis, side in ((0, 0), (0, 1), (1, 0), (1, 1), (2, 1)):
            corners = np.array([(-2.0,) * 3, (2.0,) * 3])
            corners[1 - side, axis] = (low, high)[side][axis]
            walls.append(solid(*corners))
        things = [("table", solid((-2, -2, -1), (2, 2, 0)))]
        things += [("keep_out", solid(box.low, box.high)) for box in robot.keep_out]
        things += [("workspace", wall) for wall in walls]
        if glass:
            world.make_exact(body := world.add(glass, 0))
            things.append(("glass", body))
        for motion in motions:
            gripper.put(motion.opening)
            for joints in (*motion.joints[::stride], motion.joints[-1]):
                arm.put(joints)
                for kind, thing in things:
                    for pair in world.bullet.getClosestPoints(arm.body, thing, gaps[kind] + 1e-4):
                        if pair[3] in FINGERS or (kind != "workspace" and pair[3] >= 1):
                            # PyBullet pads each link by a millimetre.
                            gaps[kind] = min(gaps[kind], pair[8] + 0.001)
    return gaps
