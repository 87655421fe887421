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
from jostle.vision.viewpoint import Viewpoint


@dataclass(frozen=True)
class Cell:
    devices: Devices
    """With deadlines. Frames are checked, and have the table top at z = 0."""
    truth: Callable[[Sequence[Frame]], Array | None] = lambda _: None
    """For the store, and not for the robot. Each frame's can be asked for once."""
    begin_episode: Callable[[], None] = lambda: None


@contextmanager
def open_cell(
    settings: CollectorSettings,
    index: int,
    folder: Path,
    rng: np.random.Generator,
    must_halt: Callable[[], bool],
    watch: Stopwatch,
) -> Iterator[Cell]:
    """A simulated table is as it was left in `folder`, if the robot resets it; or else has a pile
    from `rng`. Nothing moves while `must_halt` is true."""
    over_table = settings.over_table()
    if settings.arm:
        opened, view = _real(settings), settings.calibration.folder / VIEW
        remedy = "Run `jostle calibrate`"
    else:
        opened = _simulated(over_table, index, folder, rng)
        view = folder / f"view-{settings.sim.household_seed}.npz"
        remedy = f"If it is the table that has changed, delete {view}"
    with opened as cell:
        devices = with_deadlines(cell.devices, settings.robot.deadlines, must_halt, watch)
        camera = CameraMonitor(devices.camera, over_table.robot.workspace, view, remedy)
        yield replace(
            cell, devices=replace(devices, camera=camera), begin_episode=camera.level_afresh
        )


@contextmanager
def real_devices(settings: CollectorSettings) -> Iterator[Devices]:
    """As their drivers give them."""
    assert settings.arm and settings.camera
    with settings.camera.open() as camera, settings.arm.open(settings.robot) as (arm, gripper):
        yield Devices(arm, gripper, camera)


@contextmanager
def _real(settings: CollectorSettings) -> Iterator[Cell]:
    saved, view = Saved.load(settings), Viewpoint.load(settings.calibration.folder / VIEW)
    with real_devices(settings) as devices:
        camera = saved.applied_to(devices.camera)
        yield Cell(replace(devices, camera=camera, table_holes=view.holes if view else None))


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
        yield Cell(
            FaultInjector(cell, sim, np.random.default_rng()).devices, cell.camera.take_truth
        )
