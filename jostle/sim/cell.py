"""The simulated cell: a Panda, a table with a pile on it, a bin, and a fixed RGB-D camera."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array, LabelImage
from jostle.core.errors import InputError
from jostle.core.frame import Calibration, Frame
from jostle.core.transforms import look_at, transform
from jostle.robot.devices import Devices
from jostle.robot.franka_models import FR3, PANDA
from jostle.robot.motion import posture_of, to_park
from jostle.robot.settings import RobotSettings
from jostle.sim import household, meshes, textures
from jostle.sim.noise import D435
from jostle.sim.object_files import add_object, object_files
from jostle.sim.panda import SimArm, SimGripper
from jostle.sim.piles import arrange
from jostle.sim.settings import SimSettings
from jostle.sim.world import Light, World

_SIZE = (640, 480)
_MODELS = {"panda": PANDA, "fr3": FR3}
_ROLLING_RESISTANCE_M = 3e-4
"""Without rolling resistance, a ball or a can never quite comes to rest."""


class SimCamera:
    def __init__(
        self, world: World, objects: list[int], settings: SimSettings, rng: np.random.Generator
    ) -> None:
        self._world, self._objects, self._rng = world, objects, rng
        pose = look_at(settings.camera_position, settings.camera_target)
        self._calibration = Calibration(600.0, 600.0, 319.5, 239.5, T_world_camera=pose)
        error = Rotation.from_rotvec(settings.camera_turn).as_matrix()
        self.T_world_camera = transform(error @ pose[:3, :3], pose[:3, 3] + settings.camera_shift)
        """The camera is really at this pose. Its frames give the pose that the settings do."""
        self.before_capture: Callable[[], None] = lambda: None
        self._light = Light.random(rng)
        self.truth: list[LabelImage] = []
        """These are the true ids of each colour image. The `Camera` protocol cannot reach them."""
        self._times: list[float | None] = []

    def capture(self) -> Frame:
        self.before_capture()
        on_table = [body for body in self._objects if self._world.position(body)[2] > 0]
        self._world.settle(on_table, 1.5)
        real = replace(self._calibration, T_world_camera=self.T_world_camera)
        frame, ids = self._world.render(real, _SIZE, self._light, self._objects)
        frame = replace(frame, calibration=self._calibration, time=time.time())
        self._rendered, self._errors = frame, deepcopy(self._rng)
        fallen = [index + 1 for index, body in enumerate(self._objects) if body not in on_table]
        ids = np.where(np.isin(ids, fallen), 0, ids)
        self.truth.append(D435.misaligned(ids, 1, cv2.INTER_NEAREST))
        self._times.append(frame.time)
        return D435.apply(frame, self._rng)

    def exposures(self, count: int) -> list[Array]:
        return [
            D435.apply(self._rendered, deepcopy(self._errors), self._rng).depth
            for _ in range(count)
        ]

    def reconnect(self) -> None:
        """Do nothing, since a simulated camera has no connection to lose."""

    def take_truth(self, frames: Sequence[Frame]) -> Array:
        """Return the (T, H, W) true ids of these frames, and forget those of all frames so far."""
        truth = np.array([self.truth[self._times.index(frame.time)] for frame in frames])
        self.truth, self._times = [], []
        return truth


@dataclass(frozen=True)
class SimCell:
    world: World
    objects: list[int]
    arm: SimArm
    gripper: SimGripper
    camera: SimCamera
    at_rest: Callable[[], None] = lambda: None
    """This is to be called after each motion."""

    @property
    def devices(self) -> Devices:
        """These devices are all that the robot program is given."""
        return Devices(self.arm, self.gripper, self.camera)


type Stocker = Callable[[World, Path], list[int]]
"""A stocker puts objects on the table and returns their bodies. The folder is for their files."""


@contextmanager
def simulated_cell(
    settings: SimSettings,
    robot: RobotSettings,
    rng: np.random.Generator,
    stock: Stocker | None = None,
) -> Iterator[SimCell]:
    """Open a new world with the arm parked and, by default, a pile in the middle of the workspace.

    Its table top is z = 0, and so must the settings' be.
    """
    if robot.model not in _MODELS or robot.fingers.extra_length:
        raise InputError("collector.robot: the simulator has only a Franka with its own fingers")
    with tempfile.TemporaryDirectory() as name, World(1 / 120, 30) as world:
        scratch = Path(name)
        _build_furniture(world, np.random.default_rng(settings.household_seed), scratch)
        objects = stock(world, scratch) if stock else _pile(world, settings, robot, rng, scratch)
        for body in objects:
            world.make_exact(body)
        if not robot.body.within_limits(joints := posture_of(to_park(robot), robot.body)):
            raise InputError(f"collector.robot.park: the arm cannot reach {robot.park}")
        arm = SimArm(world, joints, robot.body.base_height)
        arm.set_limits(_MODELS[robot.model].lower, _MODELS[robot.model].upper)
        camera = SimCamera(world, objects, settings, rng)
        yield SimCell(world, objects, arm, SimGripper(world, arm), camera)


def _build_furniture(world: World, rng: np.random.Generator, scratch: Path) -> None:
    texture = textures.save(textures.marked(textures.grain(rng), rng), scratch)
    table = replace(meshes.box((1.4, 0.9, 0.04)), texture=texture)
    top = world.add([table], 0, (0.45, 0, -0.02))
    world.bullet.changeDynamics(top, -1, rollingFriction=_ROLLING_RESISTANCE_M)
    # The floor of the bin, and of the room around the table.
    world.add([replace(meshes.box((4, 4, 0.2)), color=(0.35, 0.35, 0.38))], 0, (0.5, 0, -0.45))


def _pile(
    world: World,
    settings: SimSettings,
    robot: RobotSettings,
    rng: np.random.Generator,
    scratch: Path,
) -> list[int]:
    count = int(rng.integers(settings.least_objects, settings.most_objects + 1))
    objects = add_objects(world, settings, count, rng, scratch)
    centre = robot.workspace.centre[:2]
    for _ in range(5):
        arrange(world, objects, centre, rng.choice((0.15, 0.5)), rng)
        if robot.workspace.contains(np.array([world.position(o) for o in objects])).all():
            break
    return objects


def add_objects(
    world: World, settings: SimSettings, count: int, rng: np.random.Generator, scratch: Path
) -> list[int]:
    files = object_files(settings.objects) if settings.objects else []
    available = len(files) or household.SET_SIZE
    chosen = np.resize(rng.permutation(available), count).tolist()
    if files:
        return [add_object(world, files[index], scratch) for index in chosen]
    models = (household.household_object(settings.household_seed, i, scratch) for i in chosen)
    return [world.add(parts, mass=0.15) for parts in models]
