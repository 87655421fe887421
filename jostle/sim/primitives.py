"""The abstract shapes that pre-training sees. The cell's household objects are not among them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jostle.sim import meshes, textures
from jostle.sim.world import Part


def random_object(rng: np.random.Generator, size: float, folder: Path) -> list[Part]:
    """A solid about `size` metres across, or a few joined at random. Textures go in `folder`."""
    if rng.random() < 0.75:
        return [_painted(_solid(rng, size), rng, folder)]
    core = _painted(_solid(rng, size * 0.85), rng, folder)
    parts = [core]
    for _ in range(rng.integers(1, 3)):
        axis = np.eye(3)[rng.choice(3, p=(0.3, 0.2, 0.5))] * rng.choice((-1, 1))
        position = axis * core.mesh.extents * 0.55 + rng.normal(0, 0.06, 3) * core.mesh.extents
        turn = rng.choice((0, np.pi / 2), 3)
        limb = meshes.moved(_solid(rng, size * rng.uniform(0.3, 0.7)), position, turn)
        alike = replace(limb, texture=core.texture, color=core.color)
        parts.append(alike if rng.random() < 0.65 else _painted(limb, rng, folder))
    return parts


def _solid(rng: np.random.Generator, size: float) -> Part:
    between = rng.uniform
    kind = rng.choice(8, p=(0.3, 0.17, 0.08, 0.1, 0.13, 0.1, 0.07, 0.05))
    if kind == 0:
        return meshes.box(size * np.array([between(0.8, 1.6), between(0.5, 1), between(0.1, 0.8)]))
    if kind == 1:
        radius = size * between(0.2, 0.55)
        taper = 1 if rng.random() < 0.7 else between(0.5, 1.3)
        return meshes.cylinder(radius, size * between(0.25, 1.6), radius * taper)
    if kind == 2:
        return meshes.rounded(np.full(3, size * between(0.5, 0.9)))
    if kind == 3:
        return meshes.rounded(size * between((0.7, 0.4, 0.3), (1.5, 1, 0.8)), between(2, 5))
    if kind == 4:
        radius = size * between(0.35, 0.8)
        height = min(radius * between(0.5, 2.6), 1.2 * size)
        return meshes.vessel(radius * between(0.4, 1), radius, height, between(0.4, 1))
    if kind == 5:
        heights = np.linspace(-1, 1, 7) * size * between(0.5, 0.9)
        radii = np.interp(np.arange(7), (0, 2, 4, 6), size * between(0.12, 0.45, 4))
        wall = np.column_stack([radii, heights])
        outline = [(0, heights[0]), wall[0], *wall, wall[-1], (0, heights[-1])]
        return meshes.revolved(outline, between(2, 4), between(0.55, 1))
    if kind == 6:
        rod = meshes.cylinder(max(size * between(0.04, 0.16), 0.004), size * between(1.2, 2.2))
        return meshes.moved(rod, euler=(np.pi / 2, 0, 0))
    radius, sweep = size * between(0.35, 0.7), between(1.2, np.pi)
    bar = meshes.arc(radius, size * between(0.12, 0.3), -sweep, sweep)
    return meshes.moved(bar, -bar.mesh.bounds.mean(axis=0))


def _painted(part: Part, rng: np.random.Generator, folder: Path) -> Part:
    if rng.random() < 0.35:
        return replace(part, color=textures.random_color(rng))
    return replace(part, texture=textures.save(textures.printed(rng), folder))
