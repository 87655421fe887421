"""Things on a table in a room, rendered from random places with their true masks."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, LabeledFrame
from jostle.core.transforms import look_at
from jostle.sim import meshes, textures
from jostle.sim.procedural.layouts import SceneLayout
from jostle.sim.procedural.shading import shaded
from jostle.sim.procedural.shapes import random_thing
from jostle.sim.world import BodyPart, Light, World

WIDTH, HEIGHT = 320, 240


def scene_views(rng: np.random.Generator, count: int, detail: int = 1) -> list[LabeledFrame]:
    """Render noise-free views of one new scene, of `detail` times 320x240.

    The table top is at z = 0 in the world.
    """
    with tempfile.TemporaryDirectory() as name, World(1 / 100, 10) as world:
        _build_room(world, rng, Path(name))
        layout = SceneLayout(world, rng, partial(random_thing, rng, Path(name)))
        bodies, present = layout.bodies, layout.bodies
        _clear_fallen(world, present)
        views: list[LabeledFrame] = []
        for _ in range(count):
            extent = [world.bounds(body) for body in present] or [np.zeros((2, 3))]
            camera = _random_camera(rng, np.concatenate(extent), layout.sightlines)
            focal = min(detail * camera.fx, 700)
            camera = replace(camera.scaled(detail, detail), fx=focal, fy=focal)
            light = Light.random(rng, shadows=rng.random() < 0.15)
            seed = rng.integers(2**32)
            frame, ids = world.render(camera, (detail * WIDTH, detail * HEIGHT), light, bodies)
            views.append(LabeledFrame.sure(shaded(frame, ids, np.random.default_rng(seed)), ids))
            if len(present) > 2 and rng.random() < 0.1:
                world.remove(present.pop(rng.integers(len(present))))
                world.settle(present, 0.4)
        return views


def _build_room(world: World, rng: np.random.Generator, folder: Path) -> None:
    top, *others = (
        textures.save(textures.grain(rng) if rng.random() < 0.93 else textures.printed(rng), folder)
        for _ in range(3)
    )

    def fixture(
        part: BodyPart, position: tuple[float, float, float], texture: Path | None = None
    ) -> None:
        world.add([replace(part, texture=texture or others[rng.integers(2)])], 0, position)

    width, depth = rng.uniform(0.8, 1.2, 2) if rng.random() < 0.5 else rng.uniform(1.1, 2.5, 2)
    floor = -rng.uniform(0.35, 0.8)
    fixture(meshes.box((width, depth, 0.04), rng.choice((1, 2))), (0, 0, -0.02), top)
    fixture(meshes.box((7, 7, 0.1), 4), (0, 0, floor - 0.05))
    # The camera stays on the side of negative y, so nothing here comes between it and the table.
    if rng.random() < 0.5:
        fixture(meshes.box((5, 0.1, 3), 2), (0, depth / 2 + 0.05 + rng.uniform(0, 0.8) ** 2, 0))
    for _ in range(rng.integers(0, 4)):
        size = rng.uniform((0.2, 0.2, 0.3), (0.7, 0.7, 1.3))
        behind = depth / 2 + size[1] / 2 + rng.uniform(0.05, 0.8)
        piece = meshes.box(size) if rng.random() < 0.6 else meshes.rounded(size, 3)
        fixture(piece, (rng.uniform(-1, 1), behind, floor + size[2] / 2))


def _clear_fallen(world: World, bodies: list[int]) -> None:
    for fallen in [body for body in bodies if world.position(body)[2] < -0.01]:
        world.remove(fallen)
        bodies.remove(fallen)


def _random_camera(
    rng: np.random.Generator, corners: Array, sightlines: list[float]
) -> Calibration:
    """Draw a camera that is aimed at the things whose boxes have these corners."""
    elevation, azimuth = np.radians(rng.uniform(25, 88)), np.radians(rng.uniform(-160, -20))
    if sightlines and rng.random() < 0.75:
        elevation = np.radians(rng.uniform(22, 55))
        azimuth = np.float64(rng.normal(sightlines[0], 0.15))
    low, high = corners.min(axis=0), corners.max(axis=0)
    target = rng.normal((low + high) / 2 * (1, 1, 0.7), 0.02)
    level = np.cos(elevation)
    towards = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    distance = rng.uniform(0.5, 1.1) + high[2] / 2
    pose = look_at(target + distance * towards, target, rng.normal(0, 0.07))
    filling = rng.uniform(0.9, 1.5) * WIDTH * distance / max(np.linalg.norm(high - low), 0.1)
    # From a whole 640x480 image at half size to the middle of one at full size.
    focal = rng.uniform(230, 320) if rng.random() < 0.2 else float(np.clip(filling, 260, 600))
    return Calibration(focal, focal, WIDTH / 2, HEIGHT / 2, T_world_camera=pose)
