"""Open the cell that the settings describe, for one collector alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.robot.devices import Devices
from jostle.sim.cell import simulated_cell
from jostle.sim.lasting import lasting_cell
from jostle.sim.mishaps import Mishaps


@dataclass(frozen=True)
class Cell:
    devices: Devices
    truth: Callable[[Sequence[Frame]], Array]
    """For the store, and not for the robot. Each frame's can be asked for once."""
    view: Path
    """Where to remember how its table looks."""


@contextmanager
def open_cell(
    settings: CollectorSettings, index: int, folder: Path, rng: np.random.Generator
) -> Iterator[Cell]:
    """The table as it was left in `folder`, if the robot resets it; or else a pile from `rng`."""
    sim, robot = settings.sim, settings.robot
    if settings.reset.by == "robot":
        seed, file = (settings.seed, index), folder / "table.json"
        opened = lasting_cell(sim, robot, settings.areas(), seed, file)
    else:
        opened = simulated_cell(sim, robot, rng)
    with opened as cell:
        # Unseeded, or a new process would meet the very fault that ended the last.
        devices = Mishaps(cell, sim, np.random.default_rng()).devices
        yield Cell(devices, cell.camera.take_truth, folder / f"view-{sim.household_seed}.npz")
