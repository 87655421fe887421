"""Families of objects with random proportions. The cell's household objects are not among them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.sim import meshes, textures
from jostle.sim.meshes import ALONG_X, QUARTER, Materials
from jostle.sim.procedural.packaging import packaging
from jostle.sim.world import BodyPart


@dataclass(frozen=True, eq=False)
class Thing:
    materials: Materials
    family: str

    @property
    def parts(self) -> list[BodyPart]:
        return [part for material in self.materials for part in material]

    @cached_property
    def vertices(self) -> Array:
        return np.concatenate([part.mesh.vertices for part in self.parts])

    @property
    def extents(self) -> Array:
        return np.ptp(self.vertices, axis=0)


def _box(rng: np.random.Generator, size: float) -> Materials:
    edges = size * rng.uniform((0.9, 0.45, 0.3), (1.6, 1.1, 0.9)) ** (1, 1, 1.7)
    return [[meshes.panelled(meshes.box(np.maximum(edges, 0.008)))]]


def _can(rng: np.random.Generator, size: float) -> Materials:
    slenderness = np.exp(rng.uniform(np.log(0.25), np.log(3.4)))
    radius = 0.4 * size * slenderness**-0.4
    height = 2 * radius * slenderness
    taper = 1 if rng.random() < 0.8 else rng.uniform(0.75, 1.3)
    body = meshes.cylinder(radius, height, radius * taper)
    if rng.random() < 0.45:
        return [[body]]
    depth = min(rng.uniform(0.004, 0.02), height / 3)
    lid = meshes.cylinder(radius * taper + rng.uniform(0.0005, 0.002), depth)
    return [[body], [meshes.moved(lid, (0, 0, (height - depth) / 2 + 0.001))]]


def _ball(rng: np.random.Generator, size: float) -> Materials:
    return [[meshes.rounded(min(size, 0.14) * rng.uniform(0.5, 0.9) * rng.uniform(0.9, 1.1, 3))]]


def _pillow(rng: np.random.Generator, size: float) -> Materials:
    part = meshes.rounded(size * rng.uniform((0.7, 0.4, 0.25), (1.5, 1, 0.8)), rng.uniform(2, 7))
    waves = np.sin(part.mesh.vertices @ rng.normal(0, 6 / size, (3, 3)))
    part.mesh.vertices = part.mesh.vertices + waves * size * rng.uniform(0, 0.2) ** 2
    return [[part]]


def _vessel(rng: np.random.Generator, size: float) -> Materials:
    """Make a bowl, a plate, a cup or an open tube, perhaps with a handle."""
    slenderness = np.exp(rng.uniform(np.log(0.3), np.log(3.5)))
    radius = max(0.5 * min(size, 0.2) * slenderness**-0.35, 0.02)
    height = max(radius * slenderness, 0.016)
    foot = rng.uniform(0.75, 1) if slenderness > 1.5 else rng.uniform(0.4, 0.9)
    body = meshes.vessel(radius * foot, radius, height, rng.uniform(0.4, 1))
    parts = meshes.hollow(body) if radius > 0.045 and rng.random() < 0.5 else [body]
    if slenderness > 1.5 and rng.random() < 0.5:
        loop = meshes.arc(height * rng.uniform(0.22, 0.36), rng.uniform(0.007, 0.014), -1.8, 1.8)
        parts.append(meshes.moved(loop, (radius * (1 + foot) / 2, 0, 0), (QUARTER, 0, 0)))
    elif rng.random() < 0.12:
        grip = meshes.rounded((1.6 * radius, 0.022, 0.014), 4)
        parts.append(meshes.moved(grip, (1.7 * radius, 0, 0.3 * height)))
    return [parts]


def _bottle(rng: np.random.Generator, size: float) -> Materials:
    height, radius = size * rng.uniform(1, 1.7), size * rng.uniform(0.2, 0.4)
    neck = min(radius * rng.uniform(0.3, 0.8), 0.025)
    shoulder = rng.uniform(0.5, 0.85)
    rises = np.array([0, 0, 0.3 * shoulder, 0.65 * shoulder, shoulder, 0.4 * shoulder + 0.56, 1])
    radii = np.array([*(radius * rng.uniform(0.85, 1.05, 5)), neck, neck])
    radii[0] = radii[1]
    wall = np.column_stack([radii, (rises - 0.5) * height])
    flat = rng.random() < 0.45
    section = (rng.uniform(2, 4), rng.uniform(0.5, 0.8)) if flat else (2, 1)
    body = meshes.revolved([(0, -height / 2), *wall, (0, height / 2)], *section)
    cap = meshes.cylinder(1.1 * neck, tall := rng.uniform(0.01, 0.03), neck * rng.uniform(0.5, 1.1))
    return [[body], [meshes.moved(cap, (0, 0, (height + tall) / 2 - 0.004))]]


def _tool(rng: np.random.Generator, size: float) -> Materials:
    """Make a grip with a shaft, a blade or a head; or a plain rod."""
    length = min(size, 0.15) * rng.uniform(0.7, 1.3)
    girth = rng.uniform(0.012, 0.036)
    grip = meshes.rounded((length, girth, girth * rng.uniform(0.6, 1)), rng.uniform(3, 8))
    materials, end = [[grip]], 0.48 * length
    if rng.random() < 0.6:
        reach = length * rng.uniform(0.4, 1.1)
        blade = meshes.box((reach, girth * rng.uniform(0.5, 1.5), 0.004))
        rod = meshes.moved(meshes.cylinder(rng.uniform(0.003, 0.008), reach), euler=ALONG_X)
        shaft = blade if rng.random() < 0.3 else rod
        materials.append([meshes.moved(shaft, (end + reach / 2, 0, 0))])
        end += reach
    if rng.random() < 0.5:
        edges = girth * rng.uniform((0.8, 1.5, 0.7), (2, 4.5, 1.6))
        head = meshes.box(edges) if rng.random() < 0.4 else meshes.rounded(edges, rng.uniform(2, 6))
        materials.append([meshes.moved(head, (end, edges[1] * rng.uniform(-0.3, 0.3), 0))])
    return materials


def _bent(rng: np.random.Generator, size: float) -> Materials:
    size = min(size, 0.15)
    sweep = rng.uniform(0.7, np.pi)
    radius = size * rng.uniform(0.5, 0.8) / sweep**0.5
    bar = meshes.arc(radius, size * rng.uniform(0.12, 0.3), -sweep, sweep)
    return [[meshes.moved(bar, -bar.mesh.bounds.mean(axis=0))]]


def _compound(rng: np.random.Generator, size: float) -> Materials:
    """Make a toy or a gadget of limbs sunk into a core. A limb that sat on it would be a stack."""
    size = min(size, 0.14)
    core = _pillow(rng, 0.85 * size)[0][0]
    materials = [[core]]
    for _ in range(rng.integers(1, 4)):
        axis = np.eye(3)[rng.choice(3, p=(0.45, 0.35, 0.2))] * rng.choice((-1, 1))
        position = (0.5 * axis + rng.normal(0, 0.1, 3)) * core.mesh.extents
        limb = (_pillow, _pillow, _can, _box)[rng.integers(4)](rng, size * rng.uniform(0.25, 0.6))
        part = meshes.moved(limb[0][0], position, rng.choice((0, QUARTER), 3))
        if rng.random() < 0.7:
            materials[0].append(part)
        else:
            materials.append([part])
    return materials


type Family = Callable[[np.random.Generator, float], Materials]
FAMILIES: dict[str, tuple[Family, float, float]] = {
    "box": (_box, 0.30, 0.9),
    "can": (_can, 0.18, 0.85),
    "ball": (_ball, 0.04, 0.3),
    "pillow": (_pillow, 0.08, 0.65),
    "vessel": (_vessel, 0.13, 0.35),
    "bottle": (_bottle, 0.09, 0.6),
    "tool": (_tool, 0.09, 0.2),
    "bent": (_bent, 0.03, 0.2),
    "compound": (_compound, 0.06, 0.35),
}
"""Each family has its maker, its share of all objects, and the chance that it is printed."""


def random_thing(rng: np.random.Generator, folder: Path, size: float, family: str | None) -> Thing:
    """Make a thing about `size` metres across. Its textures are written to `folder`."""
    family = family or str(rng.choice(list(FAMILIES), p=[each[1] for each in FAMILIES.values()]))
    make, _, printed = FAMILIES[family]
    materials = []
    for rank, material in enumerate(make(rng, size)):
        texture, color = None, textures.random_color(rng)
        if rng.random() < (0.2 * printed if rank else printed):
            sheet = packaging(rng, *((2, 3) if family == "box" else (1, 2)))
            texture, color = textures.save(sheet, folder), (1.0, 1.0, 1.0)
        materials.append([replace(part, texture=texture, color=color) for part in material])
    return Thing(materials, family)
