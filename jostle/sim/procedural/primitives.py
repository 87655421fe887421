"""Things made of primitive shapes: the paper's own, and others in everyday proportions."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.core.shape_classes import ShapeClass
from jostle.sim import meshes
from jostle.sim.meshes import ALONG_X, QUARTER
from jostle.sim.world import BodyPart
from jostle.vision.shapes.exemplars import published_sizes
from jostle.vision.shapes.solids import Ball, Bowl, Cuboid, Round, Solid, Tube

_SIZES = published_sizes(20)


@dataclass(frozen=True, eq=False)
class Piece:
    kind: ShapeClass
    part: BodyPart

    def moved(self, position: tuple[float, ...], euler: tuple[float, ...] = (0, 0, 0)) -> Piece:
        return replace(self, part=meshes.moved(self.part, position, euler))


def published_solid(kind: ShapeClass, rng: np.random.Generator) -> Solid:
    return _SIZES[kind][rng.integers(len(_SIZES[kind]))]


def solid_part(solid: Solid) -> BodyPart:
    if isinstance(solid, Cuboid):
        return meshes.box(solid.edges)
    assert isinstance(solid, Round)
    return meshes.revolved(solid.outline(), sides=32)


def everyday_thing(rng: np.random.Generator) -> list[Piece]:
    """Make an upright body, with or without handles, or a tool. The body is the first piece."""
    makers = (_box, _container, _dish, _band, _bar, _ball, _bottle, _tool)
    thing = makers[rng.choice(8, p=(0.2, 0.27, 0.1, 0.07, 0.09, 0.08, 0.08, 0.11))](rng)
    chance = {"cuboid": 0.25, "cylinder": 0.6, "semi-sphere": 0.3}.get(thing[0].kind, 0)
    if len(thing) == 1 and rng.random() < chance:
        thing += _handles(thing[0], rng)
    return thing


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _box(rng: np.random.Generator) -> list[Piece]:
    edges = [_between(rng, *ends) for ends in ((0.05, 0.26), (0.015, 0.1), (0.035, 0.18))]
    rounded = rng.random() < 0.3
    part = meshes.rounded(edges, rng.uniform(5, 14)) if rounded else meshes.box(edges)
    return [Piece("cuboid", part)]


def _container(rng: np.random.Generator) -> list[Piece]:
    """Make a can, a cup, a pot or a pan."""
    radius = _between(rng, 0.024, 0.1)
    height = float(np.clip(radius * _between(rng, 0.8, 5), 0.03, 0.26 - 1.5 * radius))
    height *= rng.uniform(0.35, 1) if radius > 0.07 else 1
    foot = radius * (1 if rng.random() < 0.6 else rng.uniform(0.78, 1))
    low, high, wall = -height / 2, height / 2, rng.uniform(0.002, 0.007)
    inside = [(radius - wall, high), (foot - wall, low + 0.005), (0, low + 0.005)]
    closed = rng.random() < (0.5 if radius < 0.055 else 0.12)
    outline = [(0, low), (foot, low), (radius, high), *([(0, high)] if closed else inside)]
    return [Piece("cylinder", meshes.revolved(outline, sides=32))]


def _dish(rng: np.random.Generator) -> list[Piece]:
    radius = _between(rng, 0.04, 0.12)
    height = radius * rng.uniform(0.5, 1)
    if rng.random() < 0.5:
        part = meshes.vessel(radius * rng.uniform(0.35, 0.6), radius, 0.8 * height, 0.6)
    else:
        part = solid_part(Bowl(radius, radius - rng.uniform(0.003, 0.007), height))
    return [Piece("semi-sphere", meshes.moved(part, -part.mesh.bounds.mean(axis=0)))]


def _loop(rng: np.random.Generator, radius: float, sweep: float) -> Piece:
    """Make part of a ring about z, `sweep` radians either side of x, round or flat in section."""
    thickness = min(rng.uniform(0.005, 0.014), 0.5 * radius)
    part = meshes.arc(radius, thickness, -sweep, sweep, 17)
    stretch = rng.uniform(0.012, 0.022) / thickness if rng.random() < 0.6 else 1
    part.mesh.apply_scale((1, 1, stretch))
    return Piece("ring", part)


def _band(rng: np.random.Generator) -> list[Piece]:
    radius = _between(rng, 0.02, 0.065)
    if rng.random() < 0.3:
        return [_loop(rng, radius, np.pi)]
    tape = Tube(radius, radius * rng.uniform(0.55, 0.88), radius * rng.uniform(0.25, 0.9))
    return [Piece("ring", solid_part(tape))]


def _rod(rng: np.random.Generator, length: float, girth: float) -> Piece:
    """Make a rod that lies along x."""
    if rng.random() < 0.5:
        size = length, girth, girth * rng.uniform(0.5, 1)
        return Piece("stick", meshes.rounded(size, rng.uniform(3, 8)))
    rod = meshes.cylinder(girth / 2, length, girth * rng.uniform(0.38, 0.5))
    return Piece("stick", rod).moved((0, 0, 0), ALONG_X)


def _bar(rng: np.random.Generator) -> list[Piece]:
    length, girth = rng.uniform(0.08, 0.26), _between(rng, 0.01, 0.038)
    if rng.random() < 0.7:
        return [_rod(rng, length, girth)]
    sweep = rng.uniform(0.3, 0.9)
    radius = length / 2 / sweep
    return [Piece("stick", meshes.arc(radius, girth, -sweep, sweep)).moved((-radius, 0, 0))]


def _ball(rng: np.random.Generator) -> list[Piece]:
    part = solid_part(Ball(_between(rng, 0.018, 0.055)))
    part.mesh.apply_scale(rng.uniform(0.85, 1.15, 3))
    return [Piece("sphere", part)]


def _bottle(rng: np.random.Generator) -> list[Piece]:
    radius, height, neck = rng.uniform((0.024, 0.08, 0.009), (0.05, 0.18, 0.017))
    shoulder, top = height * rng.uniform(0.1, 0.4), height / 2
    flat = rng.random() < 0.5
    squareness, flatten = (rng.uniform(3, 5), rng.uniform(0.45, 0.7)) if flat else (2, 1)
    outline = [(0, -top), (radius, -top), (radius, shoulder), (neck, top), (0, top)]
    cap = meshes.cylinder(neck, tall := rng.uniform(0.02, 0.07), neck * rng.uniform(0.5, 1))
    return [
        Piece("cuboid" if flat else "cylinder", meshes.revolved(outline, squareness, flatten, 32)),
        Piece("stick", cap).moved((0, 0, top + tall / 2 - 0.002)),
    ]


def _tool(rng: np.random.Generator) -> list[Piece]:
    """Make a grip with a head across it, or a shaft in line."""
    length, girth = rng.uniform(0.08, 0.24), rng.uniform(0.018, 0.04)
    grip, style = _rod(rng, length, girth), rng.random()
    if style < 0.3:
        reach = rng.uniform(0.05, 0.12)
        shaft = _rod(rng, reach, rng.uniform(0.005, 0.012))
        return [grip, shaft.moved((0.48 * (length + reach), 0, 0))]
    span, thick = rng.uniform(0.06, 0.17), rng.uniform(0.022, 0.06)
    head = _rod(rng, span, thick)
    if style > 0.6:
        head = Piece("cuboid", meshes.rounded((span, thick, thick * rng.uniform(0.8, 1.3)), 7))
    elif thick > 0.04:
        head = Piece("cylinder", meshes.cylinder(thick / 2, span)).moved((0,) * 3, ALONG_X)
    return [grip, head.moved((length / 2, span * rng.uniform(-0.25, 0.25), 0), (0, 0, QUARTER))]


def _handles(body: Piece, rng: np.random.Generator) -> list[Piece]:
    reach, depth, top = body.part.mesh.bounds[1].tolist()
    box = body.kind == "cuboid"
    style = rng.choice(4, p=(0, 0.1, 0.1, 0.8) if box else (0.45, 0.17, 0.23, 0.15))
    if style == 0 and top > 0.025 and body.kind == "cylinder":  # An ear on the side.
        radius = min(top * rng.uniform(0.5, 0.85), 0.045)
        ear = _loop(rng, radius, rng.uniform(1.7, 2.1))
        ear.part.mesh.apply_scale((rng.uniform(0.8, 1.3), 1, 1))
        height = rng.uniform(0, 0.8) * (top - radius)
        return [ear.moved((0.96 * reach, 0, height), (QUARTER, 0, 0))]
    if style == 1:  # A level loop on either side.
        loop = _loop(rng, min(rng.uniform(0.018, 0.04), 0.8 * depth + 0.005), 1.9)
        loop = loop.moved((0.95 * reach, 0, top - rng.uniform(0.008, 0.02)))
        return [loop, loop.moved((0, 0, 0), (0, 0, np.pi))]
    if style == 3:  # One arch over the top, or a pair.
        arch = _loop(rng, max(reach * (rng.uniform(0.35, 0.9) if box else 0.97), 0.02), 1.65)
        arch.part.mesh.apply_scale((rng.uniform(0.7, 1.3), 1, 1))
        sides = (-0.8, 0.8) if box and rng.random() < 0.3 else (0,)
        arch = arch.moved((0, 0, 0), (QUARTER, -QUARTER, 0))
        return [arch.moved((0, side * depth, top - 0.004)) for side in sides]
    length = rng.uniform(0.07, 0.18)
    grip = _rod(rng, length, rng.uniform(0.014, 0.03)).moved((length / 2, 0, 0))
    return [grip.moved((0.93 * reach, 0, top - 0.012), (0, -rng.uniform(0, 0.35), 0))]
