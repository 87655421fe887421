"""Open the cell that the settings describe, for one collector alone."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.errors import StoreRefused
from jostle.core.frame import Frame
from jostle.robot.devices import Devices
from jostle.sim.cell import simulated_cell
from jostle.sim.lasting import lasting_cell
from jostle.sim.mishaps import Mishaps

_CLAIM_TRIES = 20


@dataclass(frozen=True)
class Cell:
    devices: Devices
    truth: Callable[[Sequence[Frame]], Array]
    """For the store, and not for the robot. Each frame's can be asked for once."""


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
        yield Cell(Mishaps(cell, sim, np.random.default_rng()).devices, cell.camera.take_truth)


@contextmanager
def claimed(name: str) -> Iterator[None]:
    """Hold a name on this host. It is no file, so it works between users and cannot go stale."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as claim:
        for tries_left in reversed(range(_CLAIM_TRIES)):
            try:
                claim.bind(f"\0jostle-cell-{name.lower()}")
                break
            except OSError as error:
                if not tries_left:
                    raise StoreRefused(f"another run is using the cell {name}") from error
                time.sleep(0.1)
        yield
