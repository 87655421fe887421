"""One trial of each test: set the table, let the robot program try, and judge by the truth."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.grasping import objects
from benchmarks.grasping.graspable import admits_a_grasp
from benchmarks.grasping.objects import Model
from jostle.collector.episode import EpisodeRunner
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import MotionError
from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.robot.settings import RobotSettings
from jostle.sim.cell import SimCell, simulated_cell
from jostle.sim.object_files import add_object, object_files
from jostle.sim.panda import FINGERS
from jostle.sim.piles import arrange
from jostle.sim.world import World
from jostle.storage.models.loading import load_segmenter

TESTS = ("primitive", "novel", "part", "clutter")
_MIDDLE = np.array([0.5, 0.0])
_HOLD_S = 10
_OVER_THE_BIN = -0.5


@dataclass(frozen=True)
class Trial:
    test: str
    index: int
    seed: int
    scans: Path
    segmenter: str
    settings: CollectorSettings


@dataclass
class Result:
    names: list[str] = field(default_factory=list)
    drawn: int = 0
    """Objects that were put down, those left out included."""
    left_out: int = 0
    scenes: int = 0
    """Likewise."""
    outside: int = 0
    """Further scenes, which were drawn again because they reached out of the workspace."""
    tries: list[str] = field(default_factory=list)
    """`held`, or what went wrong."""
    cleared: int = 0


class Table:
    """Draws objects and poses until each lies in the workspace and admits a grasp."""

    def __init__(self, trial: Trial, result: Result) -> None:
        self._trial, self._result = trial, result
        self.rng = np.random.default_rng((trial.seed, TESTS.index(trial.test), trial.index))
        self.models: dict[int, Model] = {}

    def stock(self, world: World, scratch: Path) -> list[int]:
        count = 3 + self._trial.index % 3 if self._trial.test == "clutter" else 1
        while True:
            self.models = {
                add_object(world, m.urdf, scratch): m for m in self._draw(count, scratch)
            }
            bodies = list(self.models)
            if count > 1:
                arrange(world, bodies, _MIDDLE, self.rng.choice((0.15, 0.5)), self.rng)
            else:
                self._put_down(world, *bodies)
            world.settle(bodies, 4.0)
            points = np.concatenate([self.surface(world, body)[0] for body in bodies])
            if self._trial.settings.robot.workspace.contains(points, 0.01).all():
                refused = sum(not self._admits(world, body) for body in bodies)
                self._result.scenes += 1
                self._result.drawn += count
                self._result.left_out += refused
                if not refused:
                    self._result.names = [model.name for model in self.models.values()]
                    return bodies
            else:
                self._result.outside += 1
            for body in bodies:
                world.remove(body)

    def surface(self, world: World, body: int) -> tuple[np.ndarray, np.ndarray]:
        position, quaternion = world.bullet.getBasePositionAndOrientation(body)
        turn, model = Rotation.from_quat(quaternion), self.models[body]
        return turn.apply(model.points) + position, turn.apply(model.normals)

    def _admits(self, world: World, body: int) -> bool:
        allowed = self.models[body].on_handle | (self._trial.test != "part")
        return admits_a_grasp(*self.surface(world, body), allowed)

    def _draw(self, count: int, scratch: Path) -> list[Model]:
        """Classes and names take turns, so that each has an equal share of the trials."""
        test, index = self._trial.test, self._trial.index
        if test == "primitive":
            return [objects.primitive(SHAPE_CLASSES[index % len(SHAPE_CLASSES)], self.rng, scratch)]
        if test == "part":
            return [objects.handled(list(objects.HANDLED)[index % 5], self.rng, scratch)]
        files = object_files(self._trial.scans)
        # An object that never admits a grasp gives way to the next.
        turn = index + self._result.left_out // 8
        chosen = [turn] if test == "novel" else self.rng.permutation(max(len(files), count))[:count]
        return [objects.scanned(files[each % len(files)]) for each in chosen]

    def _put_down(self, world: World, body: int) -> None:
        """Half are stood as they were modelled, at any yaw; half are dropped at any angle."""
        rng = self.rng
        dropped, yaw = rng.random() < 0.5, rng.uniform(0, 2 * np.pi)
        turn = Rotation.random(rng=rng) if dropped else Rotation.from_euler("z", yaw)
        height = 0.002 + 0.02 * dropped - turn.apply(self.models[body].points)[:, 2].min()
        world.place(
            body, (*(_MIDDLE + rng.uniform(-1, 1, 2) * (0.08, 0.12)), height), turn.as_quat()
        )


class HoldingGripper:
    """Waits ten seconds before it lets go, and notes what the fingers alone hold up by then."""

    def __init__(self, cell: SimCell, judge: Callable[[int, np.ndarray], bool]) -> None:
        self._cell, self._judge, self._closed = cell, judge, False
        self.width = cell.gripper.width
        self.held: set[int] = set()
        self.carried: set[int] = set()
        """All that ever arrived over the bin in the air: also what rode along, or fell later."""

    def grasp(self) -> None:
        self._closed = True
        self._cell.gripper.grasp()

    def move(self, width: float) -> None:
        cell = self._cell
        if self._closed and RobotSettings().body.tips(cell.arm.joints())[1] < _OVER_THE_BIN:
            aloft = {body for body in cell.objects if self._is_aloft(body)}
            if gripped := set(filter(self._is_gripped, aloft)):
                cell.world.step(round(_HOLD_S / cell.world.time_step))
            self.held = {b for b in gripped if self._is_gripped(b) and self._is_aloft(b)}
            self.carried |= aloft
        self._closed = False
        self._cell.gripper.move(width)

    def _touches(self, body: int) -> list[tuple]:
        return [c for c in self._cell.world.bullet.getContactPoints(body) if c[9] > 0]

    def _is_aloft(self, body: int) -> bool:
        cell = self._cell
        _, y, z = cell.world.position(body)
        resting = any(c[2] not in (cell.arm.body, *cell.objects) for c in self._touches(body))
        return y < _OVER_THE_BIN + 0.2 and z > 0 and not resting

    def _is_gripped(self, body: int) -> bool:
        pads = [c for c in self._touches(body) if c[2] == self._cell.arm.body and c[4] in FINGERS]
        both = {c[4] for c in pads} == set(FINGERS)
        return both and self._judge(body, np.array([c[5] for c in pads]))


segmenter_named = cache(load_segmenter)


def run_trial(trial: Trial) -> Result:
    result, settings = Result(), trial.settings
    table = Table(trial, result)
    with simulated_cell(settings.sim, settings.robot, table.rng, table.stock) as cell:

        def by_the_right_part(body: int, contacts: np.ndarray) -> bool:
            nearest = KDTree(table.surface(cell.world, body)[0]).query(contacts)[1]
            return trial.test != "part" or table.models[body].on_handle[nearest].mean() > 0.5

        gripper = HoldingGripper(cell, by_the_right_part)
        devices = replace(cell.devices, gripper=gripper)
        runner = EpisodeRunner(devices, segmenter_named(trial.segmenter), "", settings, table.rng)
        runner.begin()
        count = len(cell.objects)
        part = objects.HANDLED[result.names[0]] if trial.test == "part" else None
        for _ in range(count + 2 if count > 1 else 1):
            gripper.held = set()
            try:
                action = runner.try_to_grasp(part, may_push=count > 1)
            except MotionError:
                result.tries.append("fault")
                break
            outcome = "no grasp" if action is None or action.kind == "push" else action.outcome
            result.tries.append("held" if gripper.held else outcome)
            places = np.array([cell.world.position(body) for body in cell.objects])
            result.cleared = sum(bool(cell.world.position(body)[2] < 0) for body in gripper.carried)
            if not settings.robot.workspace.contains(places, 0.05).any():
                break
    return result
