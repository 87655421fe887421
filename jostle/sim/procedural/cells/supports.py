"""What things lie on and in: tables with mats and marks, totes, boxes, trays and shelves."""

from dataclasses import replace

import numpy as np

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.sim import meshes
from jostle.sim.procedural.cells.fixtures import Fixtures
from jostle.sim.raytracing.tracer import Material

_TABLE_PX = 640
_CARDBOARD = np.array([0.7, 0.53, 0.35])


def table(fixtures: Fixtures, bounds: Array, top: float) -> Array:
    """Build a table under these bounds with its top at this height, and give its two corners."""
    rng = fixtures.rng
    reach = rng.choice((0.15, 0.45, 1.0), p=(0.25, 0.45, 0.3))
    corners = bounds[:, :2] + rng.uniform(0.02, reach, (2, 2)) * [[-1], [1]]
    size, middle = np.ptp(corners, axis=0), corners.mean(axis=0)
    thick, material = rng.uniform(0.015, 0.06), fixtures.finishes.surface(_TABLE_PX)
    round_ = rng.random() < 0.06
    edges = *size * (1.35 if round_ else 1), thick
    fixtures.block(edges, (*middle, top - thick / 2), material, 0, "cylinder" if round_ else "box")
    legs = fixtures.grey()
    for x, y in middle + (size / 2 - 0.04) * [(1, 1), (1, -1), (-1, 1), (-1, -1)]:
        fixtures.block((0.04, 0.04, 1), (x, y, top - thick - 0.5), legs)
    if rng.random() < 0.2:
        _mat(fixtures, corners, bounds, top)
    if rng.random() < 0.25:  # Two tops meet in a seam.
        axis, dark = rng.integers(2), Material(material.texture[:1, :1] // rng.integers(2, 5))
        seam = np.where(np.arange(2) == axis, rng.uniform(0.0015, 0.006), size)
        at = np.where(np.arange(2) == axis, rng.uniform(*corners), middle)
        fixtures.block((*seam, 0.0002), (*at, top), dark)
    if rng.random() < 0.5:
        _marks(fixtures, corners.clip(bounds[0, :2] - 0.12, bounds[1, :2] + 0.12), top)
    for _ in range(rng.integers(1, 5) * (rng.random() < 0.3)):
        _cable(fixtures, corners, top)
    return corners


def _mat(fixtures: Fixtures, corners: Array, bounds: Array, top: float) -> None:
    rng = fixtures.rng
    wanted = bounds[:, :2] + rng.uniform(-0.04, 0.2, (2, 2)) * [[-1], [1]]
    edges = wanted.clip(*corners)
    size = np.maximum(np.ptp(edges, axis=0), 0.33)
    material = fixtures.finishes.surface(_TABLE_PX // 2)
    fixtures.block((*size, 0.0003), (*edges.mean(axis=0), top), material, rng.normal(0, 0.05))


def _marks(fixtures: Fixtures, corners: Array, top: float) -> None:
    """Stick down tape or square markers, and leave stains and screw holes."""
    rng = fixtures.rng
    kind, same = rng.choice(3, p=(0.65, 0.15, 0.2)), rng.random() < 0.5
    width, material = rng.uniform(0.008, 0.03), fixtures.paint()
    for _ in range(rng.integers(1, 12)):
        at = *rng.uniform(corners[0], corners[1], 2), top
        yaw = rng.uniform(0, np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(2)
        material = replace(material if same else fixtures.paint(), mirror=0)
        if kind == 0:
            length = rng.uniform(0.03, 0.16) if rng.random() < 0.85 else rng.uniform(0.2, 0.6)
            fixtures.block((length, width, 0.0005), at, material, yaw)
        elif kind == 1:
            code = np.pad(np.pad(rng.integers(2, size=(5, 5)), 1), 1, constant_values=1)
            ink = np.kron(25 + 210 * code, np.ones((8, 8)))[..., None].repeat(3, axis=2)
            fixtures.block((3 * width, 3 * width, 0.0005), at, Material(ink.astype(np.uint8)), yaw)
        else:
            spot = 0.5 * width * rng.uniform(0.7, 1.3, 2)
            fixtures.block((*spot, 0.0005), at, fixtures.grey(), yaw, "cylinder")


def _cable(fixtures: Fixtures, corners: Array, top: float) -> None:
    """Lay a cable from the table's far edge. It belongs to the cell, and so is no object."""
    rng = fixtures.rng
    curl = rng.uniform(0.2, 0.7)
    headings = -np.pi / 2 + rng.normal(0, curl, 50).cumsum()
    steps = 0.018 * np.column_stack([np.cos(headings), np.sin(headings)])
    path = np.array([rng.uniform(*corners[:, 0]), min(corners[1, 1], 0.5)]) + steps.cumsum(axis=0)
    girth = rng.uniform(0.003, 0.007)
    cable = meshes.tube(np.column_stack([path, np.full(len(path), top + girth / 2)]), girth)
    fixtures.add(cable, fixtures.paint(np.full(3, rng.choice((0.08, 0.12, 0.9)))))


def container(fixtures: Fixtures, bounds: Array, height: float) -> Array:
    """Build a tote, a box or a tray around these bounds, with its floor at z = 0; give its own."""
    rng = fixtures.rng
    size, middle = np.maximum(np.ptp(bounds, axis=0)[:2], (0.26, 0.2)), bounds.mean(axis=0)[:2]
    cardboard = rng.random() < 0.3
    material = fixtures.any_of(fixtures.paint, fixtures.paint, fixtures.grey)
    if cardboard:
        material = Material(fixtures.finishes.mottled(_CARDBOARD * rng.uniform(0.7, 1.25)))
    elif rng.random() < 0.3:
        material = replace(material, mirror=rng.uniform(0.03, 0.15), dropout=rng.uniform(0, 0.4))
    wall, flare = rng.uniform(0.003, 0.02), 0 if cardboard else rng.uniform(0, 0.25) * height
    if cardboard or rng.random() < 0.4:
        _walls(fixtures, size, middle, height, wall, material, flaps=cardboard)
    else:
        radius, lip = size[0] / 2 + 0.015, rng.uniform(0.005, 0.03)
        rim, step = radius + flare, rng.uniform(0.5, 0.9)
        ledge = radius + step * flare, step * height
        outline = [(0, 0), (radius - 0.015, 0), (radius - 0.012, 0), (radius, 0.012), ledge]
        outline += [(rim, ledge[1] + 0.004), (rim, height), (rim, height), (rim + lip, height)]
        outline += [(rim + lip, height), (rim + lip, height - 0.015), (radius + 0.003, -0.004)]
        tote = meshes.revolved(outline, rng.uniform(7, 25), size[1] / size[0], 64)
        fixtures.add(tote, material, transform(np.eye(3), (*middle, 0)))
    reach = size / 2 + flare + 0.03
    return np.array([(*middle - reach, 0), (*middle + reach, height)])


def _walls(
    fixtures: Fixtures,
    size: Array,
    middle: Array,
    height: float,
    wall: float,
    material: Material,
    flaps: bool,
) -> None:
    rng = fixtures.rng
    floor = fixtures.finishes.surface() if rng.random() < 0.15 else material
    fixtures.block((*size, 0.004), (*middle, -0.002), floor)
    ribbed, flaps = not flaps and rng.random() < 0.3, flaps and rng.random() < 0.5
    for outward in np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]):
        centre, along = middle + outward * (size + wall) / 2, np.abs(outward[::-1])
        edges = np.where(outward, wall, size + 2 * wall)
        fixtures.block((*edges, height + 0.004), (*centre, height / 2 - 0.002), material)
        for place in np.linspace(-0.4, 0.4, 5 * ribbed):
            rib = *centre + place * along * size, height / 2
            fixtures.block((wall + 0.012, wall + 0.012, 0.95 * height), rib, material)
        if flaps:
            hinge, slope = np.array([*centre, height]), rng.uniform(-0.9, 0.9)
            out = size.min() / 2.5 * np.array([*outward * np.cos(slope), np.sin(slope)])
            fixtures.bar(hinge, hinge + out, (size @ along, 0.004), material, "box")


def shelves(fixtures: Fixtures, area: Array, levels: Array) -> Array:
    """Build a cupboard or a rack with boards at these heights, open to -y; give its bounds."""
    rng = fixtures.rng
    width, depth = area + 0.03
    frame, thick = fixtures.finishes.surface(), rng.uniform(0.012, 0.035)
    boards = frame if rng.random() < 0.5 else fixtures.finishes.surface()
    low, high = levels[0] - rng.uniform(0.05, 0.6), levels[-1] + rng.uniform(0.25, 0.45)
    for level in (*levels, *[high] * (rng.random() < 0.4)):
        fixtures.block((width, depth, thick), (0, 0, level - thick / 2), boards)
    middle, rack = (low + high) / 2, rng.random() < 0.25
    for x in np.array([-1, 1]) * (width + thick) / 2:
        for y in (-depth / 2, depth / 2) if rack else (0,):
            fixtures.block((thick, 0.03 if rack else depth, high - low), (x, y, middle), frame)
    if not rack or rng.random() < 0.5:
        fixtures.block((width, 0.01, high - low), (0, depth / 2, middle), frame)
    return np.array([(-width / 2, -depth / 2, low), (width / 2, depth / 2, high)])
