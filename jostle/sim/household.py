"""The cell's default objects: a generated set of household things. Pre-training sees none."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from jostle.sim import meshes, textures
from jostle.sim.meshes import arc, box, cylinder, hollow, moved, revolved, rounded, vessel
from jostle.sim.world import BodyPart


def _mug() -> meshes.Materials:
    handle = moved(arc(0.024, 0.011, -1.7, 1.7), (0.036, 0, 0), meshes.ALONG_Y)
    return [[*hollow(vessel(0.033, 0.036, 0.075)), handle]]


def _bottle() -> meshes.Materials:
    body = [(0, -0.06), (0.026, -0.06), (0.027, -0.056), (0.027, 0.02), (0.011, 0.05), (0, 0.05)]
    return [[revolved(body)], [moved(cylinder(0.014, 0.022), (0, 0, 0.06))]]


def _spray_bottle() -> meshes.Materials:
    body = [(0, -0.055), (0.034, -0.055), (0.036, -0.02), (0.022, 0.02), (0.012, 0.045), (0, 0.045)]
    head = moved(rounded((0.066, 0.026, 0.03), 4), (0.012, 0, 0.056))
    trigger = moved(box((0.008, 0.012, 0.035)), (0.03, 0, 0.03), (0, -0.3, 0))
    return [[revolved(body, 3, 0.6)], [head, trigger]]


def _hammer() -> meshes.Materials:
    shaft = moved(cylinder(0.012, 0.16, 0.009), euler=meshes.ALONG_X)
    head = moved(box((0.026, 0.05, 0.026)), (0.08, -0.008, 0))
    return [[shaft], [head, moved(cylinder(0.014, 0.025), (0.08, 0.028, 0), meshes.ALONG_Y)]]


def _screwdriver() -> meshes.Materials:
    grip = rounded((0.085, 0.03, 0.03), 3.5)
    return [[grip], [moved(cylinder(0.0045, 0.08), (0.075, 0, 0), meshes.ALONG_X)]]


def _saucepan() -> meshes.Materials:
    handle = moved(rounded((0.08, 0.02, 0.014), 4), (0.082, 0, 0.011))
    return [hollow(vessel(0.04, 0.047, 0.04)), [handle]]


def _dumbbell() -> meshes.Materials:
    ends = [moved(rounded((0.032, 0.05, 0.05), 4), (x, 0, 0)) for x in (-0.048, 0.048)]
    return [ends, [moved(cylinder(0.011, 0.08), euler=meshes.ALONG_X)]]


def _toy_car() -> meshes.Materials:
    axle = cylinder(0.013, 0.062)
    wheels = [moved(axle, (x, 0, -0.011), meshes.ALONG_Y) for x in (-0.032, 0.032)]
    cabin = moved(rounded((0.055, 0.042, 0.032), 5), (-0.008, 0, 0.02))
    return [[box((0.105, 0.05, 0.024))], [cabin], wheels]


def _brush() -> meshes.Materials:
    back, handle = rounded((0.07, 0.045, 0.016), 4), rounded((0.095, 0.022, 0.016), 3)
    return [[back, moved(handle, (0.07, 0, 0))], [moved(box((0.056, 0.034, 0.02)), (0, 0, 0.016))]]


def _drill() -> meshes.Materials:
    motor = moved(rounded((0.1, 0.04, 0.04), 4), (0.012, 0.045, 0))
    chuck = moved(cylinder(0.012, 0.03, 0.007), (0.073, 0.045, 0), meshes.ALONG_X)
    battery = moved(box((0.056, 0.028, 0.04)), (0, -0.045, 0))
    return [[rounded((0.032, 0.085, 0.028), 4), motor], [battery, chuck]]


def _duck() -> meshes.Materials:
    head = moved(rounded((0.038, 0.036, 0.036)), (0.022, 0, 0.033))
    beak = moved(rounded((0.024, 0.02, 0.009)), (0.044, 0, 0.031))
    return [[rounded((0.08, 0.056, 0.046), 2.6), head], [beak]]


def _milk_carton() -> meshes.Materials:
    gable = moved(box((0.034, 0.0478, 0.034)), (0, 0, 0.04), (0, np.pi / 4, 0))
    cap = moved(cylinder(0.009, 0.014), (0.015, 0, 0.056), (0, np.pi / 4, 0))
    return [[box((0.048, 0.048, 0.08)), gable], [cap]]


def _spatula() -> meshes.Materials:
    handle = moved(rounded((0.11, 0.02, 0.011), 4), (0.088, 0, 0.0035))
    return [[box((0.075, 0.06, 0.004))], [handle]]


def _notebook() -> meshes.Materials:
    return [[box((0.11, 0.075, 0.007))], [moved(box((0.11, 0.008, 0.008)), (0, 0.04, 0))]]


def _spanner() -> meshes.Materials:
    jaws = [
        moved(arc(0.013, 0.007, 0.8, 5.5, 7), (0.066 * side, 0, 0), (0, 0, np.pi * (side < 0)))
        for side in (-1, 1)
    ]
    return [[box((0.106, 0.015, 0.007)), *jaws]]


def _coaster() -> meshes.Materials:
    return [[cylinder(0.045, 0.005)]]


KINDS: tuple[Callable[[], meshes.Materials], ...] = (
    *(_mug, _bottle, _spray_bottle, _hammer, _screwdriver, _saucepan),
    *(_dumbbell, _toy_car, _brush, _drill, _duck, _milk_carton),
    *(_spatula, _notebook, _spanner, _coaster),
)
SET_SIZE = 2 * len(KINDS)
_BLACK_EVERY = 5


def household_object(seed: int, index: int, folder: Path) -> list[BodyPart]:
    """Make the object of this seed and index. Its texture, if any, is written to `folder`."""
    rng = np.random.default_rng((seed, index))
    stretch = rng.uniform(0.9, 1.15) * rng.uniform(0.93, 1.07, 3)
    parts = []
    for rank, material in enumerate(KINDS[index % len(KINDS)]()):
        texture, color = None, textures.random_color(rng)
        if rank == 0 and rng.random() < 0.5:
            texture, color = textures.save(textures.printed(rng), folder), (1.0, 1.0, 1.0)
        if index % _BLACK_EVERY == _BLACK_EVERY - 1:
            color = (rng.uniform(0.05, 0.11),) * 3
        for part in material:
            mesh = part.mesh.copy().apply_scale(stretch)
            parts.append(replace(part, mesh=mesh, texture=texture, color=color))
    return parts
