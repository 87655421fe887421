"""Open the cell that the settings describe, for one program alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jostle.collector.calibration.saved import VIEW, Saved
from jostle.collector.cell.camera_monitor import CameraMonitor
from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.robot.deadlines import Stopwatch, with_deadlines
from jostle.robot.devices import Devices


@dataclass(frozen=True)
class Cell:
    devices: Devices
    """These devices have deadlines. Their frames are checked, and have the table top at z = 0."""
    truth: Callable[[Sequence[Frame]], Array | None] = lambda _: None
    """This gives each frame's true ids once, for the store and never for the robot."""
    begin_episode: Callable[[], None] = lambda: None


@contextmanager
def open_cell(
    settings: CollectorSettings,
    index: int,
    folder: Path,
    rng: np.random.Generator,
    must_halt: Callable[[], bool],
    timer: Stopwatch,
) -> Iterator[Cell]:
    """Open the cell. A simulated table is as it was left in `folder` if the robot resets it, or
    else has a pile from `rng`. Nothing moves while `must_halt` is true."""
    over_table = settings.over_table()
    if settings.arm:
        opened, view = _real(settings), settings.calibration.folder / VIEW
        remedy = "Run `jostle calibrate`"
    else:
        opened = _simulated(over_table, index, folder, rng)
        view = folder / f"view-{settings.sim.household_seed}-marked.npz"
        remedy = f"If it is the table that has changed, delete {view}"
    with opened as cell:
        devices = with_deadlines(cell.devices, settings.robot.deadlines, must_halt, timer)
        camera = CameraMonitor(devices.camera, over_table.robot.workspace, view, remedy)
        devices = replace(devices, camera=camera)
        yield replace(cell, devices=devices, begin_episode=camera.level_afresh)


@contextmanager
def real_devices(settings: CollectorSettings) -> Iterator[Devices]:
    """Open the real devices, just as their drivers give them."""
    assert settings.arm and settings.camera
    with settings.camera.open() as camera, settings.arm.open(settings.robot) as (arm, gripper):
        yield Devices(arm, gripper, camera)


@contextmanager
def _real(settings: CollectorSettings) -> Iterator[Cell]:
    saved = Saved.load(settings)
    with real_devices(settings) as devices:
        holes = saved.view.holes if saved.view else None
        yield Cell(replace(devices, camera=saved.applied_to(devices.camera), table_holes=holes))


@contextmanager
def _simulated(
    settings: CollectorSettings, index: int, folder: Path, rng: np.random.Generator
) -> Iterator[Cell]:
    from jostle.sim.cell import simulated_cell
    from jostle.sim.fault_injection import FaultInjector
    from jostle.sim.persistent import persistent_cell

    sim, robot = settings.sim, settings.robot
    if settings.reset.by == "robot":
        seed, file = (settings.seed, index), folder / "table.json"
        opened = persistent_cell(sim, robot, settings.areas(), seed, file)
    else:
        opened = simulated_cell(sim, robot, rng)
    with opened as cell:
        # Unseeded, or a new process would meet the very fault that ended the last.
        injector = FaultInjector(cell, sim, np.random.default_rng())
        yield Cell(injector.devices, cell.camera.take_truth)
