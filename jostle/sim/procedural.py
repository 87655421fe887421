"""Synthetic training scenes: abstract shapes on a table in a room, with their true masks.

They share no object and no scene with the simulated cell.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.frame import Calibration, Frame
from jostle.core.transforms import look_at
from jostle.sim import meshes, textures
from jostle.sim.piles import arrange
from jostle.sim.primitives import random_object
from jostle.sim.world import Light, Part, World

_WIDTH, _HEIGHT = 320, 240


@dataclass(frozen=True, eq=False)
class View:
    """A noise-free frame, whose world frame has the table top at z = 0."""

    frame: Frame
    ids: LabelImage


def scene_views(rng: np.random.Generator, count: int, fixed_camera: bool) -> list[View]:
    """Views of one new scene, whose objects are shoved about or taken away between views."""
    with tempfile.TemporaryDirectory() as name, World(1 / 100, 10) as world:
        _build_room(world, rng, Path(name))
        bodies = list(_add_objects(world, rng, Path(name)))
        arrange(world, bodies, np.zeros(2), rng.choice((0.0, 0.3, 0.6)), rng)
        present = list(bodies)
        if rng.random() < 0.25:
            for _ in bodies[::2]:
                _shove(world, present, rng)
        views: list[View] = []
        for index in range(count):
            if index == 0 or not fixed_camera:
                camera = _random_camera(rng)
                light = Light.random(rng, shadows=rng.random() < 0.3)
            views.append(View(*world.render(camera, (_WIDTH, _HEIGHT), light, bodies)))
            if len(present) > 2 and rng.random() < 0.1:
                world.remove(present.pop(rng.integers(len(present))))
                world.settle(present, 0.4)
            elif fixed_camera or index % 3 == 2:
                _shove(world, present, rng)
        return views


def _build_room(world: World, rng: np.random.Generator, folder: Path) -> None:
    def fixture(part: Part, position: tuple[float, float, float]) -> None:
        texture = textures.grain(rng) if rng.random() < 0.93 else textures.printed(rng)
        world.add([replace(part, texture=textures.save(texture, folder))], 0, position)

    width, depth = rng.uniform(0.65, 1.1, 2) if rng.random() < 0.5 else rng.uniform(1.1, 2.5, 2)
    floor = -rng.uniform(0.35, 0.8)
    fixture(meshes.box((width, depth, 0.04), rng.choice((1, 2))), (0, 0, -0.02))
    fixture(meshes.box((7, 7, 0.1), 4), (0, 0, floor - 0.05))
    # The camera stays on the side of negative y, so nothing here comes between it and the table.
    if rng.random() < 0.5:
        fixture(meshes.box((5, 0.1, 3), 2), (0, depth / 2 + 0.05 + rng.uniform(0, 0.8) ** 2, 0))
    for _ in range(rng.integers(0, 4)):
        size = rng.uniform((0.2, 0.2, 0.3), (0.7, 0.7, 1.3))
        behind = depth / 2 + size[1] / 2 + rng.uniform(0.05, 0.8)
        piece = meshes.box(size) if rng.random() < 0.6 else meshes.rounded(size, 3)
        fixture(piece, (rng.uniform(-1, 1), behind, floor + size[2] / 2))


def _add_objects(world: World, rng: np.random.Generator, folder: Path) -> Iterator[int]:
    typical = 0.065 + 0.115 * rng.random() ** 1.5
    parts: list[Part] = []
    for _ in range(rng.integers(3, 13 if typical < 0.13 else 8)):
        if not parts or rng.random() > 0.12:
            parts = random_object(rng, typical * rng.uniform(0.65, 1.4), folder)
        yield world.add(parts, 0.2)


def _shove(world: World, bodies: list[int], rng: np.random.Generator) -> None:
    """Drag one body a few centimetres, with whatever lies in its way."""
    if not bodies:
        return
    body = bodies[rng.integers(len(bodies))]
    angle, spin = rng.uniform(0, 2 * np.pi), rng.normal(0, 2.5)
    for _ in range(rng.integers(6, 30)):
        fall = world.bullet.getBaseVelocity(body)[0][2]
        velocity = (0.3 * np.cos(angle), 0.3 * np.sin(angle), min(fall, 0.0))
        world.bullet.resetBaseVelocity(body, velocity, (0, 0, spin))
        world.step()
    world.settle(bodies, 0.4)
    for fallen in [body for body in bodies if world.position(body)[2] < -0.01]:
        world.remove(fallen)
        bodies.remove(fallen)


def _random_camera(rng: np.random.Generator) -> Calibration:
    elevation, azimuth = np.radians(rng.uniform(25, 88)), np.radians(rng.uniform(-150, -30))
    target = rng.normal((0, 0, 0.03), (0.035, 0.035, 0.02))
    level = np.cos(elevation)
    towards = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    pose = look_at(target + rng.uniform(0.55, 1.1) * towards, target, rng.normal(0, 0.07))
    # From a whole 640x480 image at half size to the middle of one at full size.
    focal = float(np.exp(rng.uniform(np.log(250), np.log(600))))
    return Calibration(focal, focal, _WIDTH / 2, _HEIGHT / 2, T_world_camera=pose)
