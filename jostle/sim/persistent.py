"""A simulated cell that outlives its process, as a real one does: nothing is put back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from jostle.core.box import Box
from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.robot.settings import RobotSettings
from jostle.sim.cell import SimCell, add_objects, simulated_cell
from jostle.sim.household import SET_SIZE
from jostle.sim.piles import scatter
from jostle.sim.settings import SimSettings
from jostle.sim.world import World

_IN_SUPPLY = 0.35


class _Snapshot(BaseModel):
    setup: str
    """This text holds all that decides the objects. With another, the table is laid anew."""
    poses: list[tuple[list[float], list[float]]]
    joints: list[float]
    width: float
    squeezing: bool


@contextmanager
def persistent_cell(
    settings: SimSettings,
    robot: RobotSettings,
    areas: tuple[Box, Box],
    seed: tuple[int, ...],
    file: Path,
) -> Iterator[SimCell]:
    """Open the cell as `file` last had it, or else with objects strewn over both `areas`."""
    objects = settings.objects or SET_SIZE
    setup = repr((seed, objects, settings.household_seed, settings.table_objects))
    saved, rng = _saved(file, setup), np.random.default_rng(seed)

    def stock(world: World, scratch: Path) -> list[int]:
        bodies = add_objects(world, settings, settings.table_objects, rng, scratch)
        spare = round(_IN_SUPPLY * len(bodies))
        scatter(world, bodies, [areas[index < spare] for index in range(len(bodies))], rng)
        return bodies

    # The sensor's noise must not start over with the process.
    history = saved.model_dump_json().encode() if saved else b""
    noise = np.random.default_rng((*seed, *history))
    with simulated_cell(settings, robot, noise, stock) as cell:
        if saved:
            _restore(cell, saved)
        cell.arm.during_move = save = partial(_save, cell, setup, file)
        yield replace(cell, at_rest=save)


def _saved(file: Path, setup: str) -> _Snapshot | None:
    try:
        saved = read_json(file, _Snapshot)
    except InputError:
        return None
    return saved if saved.setup == setup else None


def _save(cell: SimCell, setup: str, file: Path) -> None:
    world = cell.world
    snapshot = _Snapshot(
        setup=setup,
        poses=[(world.position(o).tolist(), world.quaternion(o).tolist()) for o in cell.objects],
        joints=cell.arm.joints().tolist(),
        width=cell.gripper.width(),
        squeezing=cell.gripper.squeezing,
    )
    (unfinished := file.with_suffix(".partial")).write_text(snapshot.model_dump_json())
    unfinished.replace(file)


def _restore(cell: SimCell, saved: _Snapshot) -> None:
    def put() -> None:
        cell.arm.put(np.array(saved.joints))
        cell.gripper.put(saved.width)
        for body, pose in zip(cell.objects, saved.poses, strict=True):
            cell.world.place(body, *pose)

    put()
    if saved.squeezing:
        cell.gripper.grasp()
    else:
        cell.gripper.move(saved.width)
    put()  # What was in the fingers has slipped while their motors took hold.
