"""One arrangement of things, seen several times: each view has its own room, look and sensor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, LabeledFrame
from jostle.core.transforms import look_at
from jostle.sim.procedural.cells import arms, room, supports
from jostle.sim.procedural.cells.arrangements import Arrangement, heap, pile, spread
from jostle.sim.procedural.cells.finishes import Finishes
from jostle.sim.procedural.cells.fixtures import Fixtures
from jostle.sim.procedural.cells.goods import GOODS, thing_maker
from jostle.sim.procedural.layouts import ThingMaker
from jostle.sim.raytracing.render import Renderer
from jostle.sim.raytracing.tracer import Material, Solid, Tracer
from jostle.sim.sensors import sensed

_SHARES = {name: share for name, (_, share) in GOODS.items()}
_MOVABLE = _SHARES | {"appliance": 0}
_THEMES: tuple[dict[str, float], ...] = (
    {"pen": 0.1, "cutlery": 0.15, "scissors": 0.1, "fruit": 0.1, "tool": 0.05},
    {"keypad": 0.2, "appliance": 0.3, "card": 0.1, "pen": 0.1},
    {"glass": 0.5},
    {},
)
"""Things that are spread out have these shares added: of a kitchen, an office, a bar, or none."""
_PILE_THEMES: tuple[dict[str, float], ...] = (
    {"tool": 0.3, "scissors": 0.12, "toy": 0.1, "cutlery": 0.06, "pen": 0.06},
    {"glass": 0.5},
    {},
)


@dataclass(frozen=True)
class Layout:
    things: Arrangement
    build: Callable[[Fixtures], tuple[Array, float]]
    """This builds a support, and gives the bounds of what an arm must clear and the lowest
    elevation, in degrees, from which a camera sees the things."""
    highest: float = 90.0


def cell_views(rng: Generator, count: int, shape: tuple[int, int]) -> list[LabeledFrame]:
    """Render views of one new scene as a sensor gives them. The ids are true of the colour."""
    kinds = _pile, _spread, _heap, _shelves, _small_parts
    layout = kinds[rng.choice(len(kinds), p=(0.46, 0.26, 0.15, 0.09, 0.04))](rng)
    finishes = Finishes(rng)
    return [_view(layout, Fixtures(rng, finishes), shape) for _ in range(count)]


def piled_goods(rng: Generator) -> ThingMaker:
    """Draw the mix of things that one pile is made of."""
    theme = _PILE_THEMES[rng.choice(len(_PILE_THEMES), p=(0.17, 0.08, 0.75))]
    shares = {name: share + theme.get(name, 0) for name, share in _MOVABLE.items()}
    return thing_maker(rng, shares)


def _pile(rng: Generator) -> Layout:
    return on_a_table(pile(rng, piled_goods(rng)), 0.13)


def _spread(rng: Generator) -> Layout:
    theme = _THEMES[rng.choice(len(_THEMES), p=(0.35, 0.25, 0.15, 0.25))]
    make = thing_maker(rng, {name: share + theme.get(name, 0) for name, share in _SHARES.items()})
    area = rng.uniform((0.4, 0.35), (1.1, 0.9)) + 0.2 * ("appliance" in theme)
    return on_a_table(spread(rng, make, area, int(area.prod() * rng.uniform(10, 45)) + 2), 0.1)


def _small_parts(rng: Generator) -> Layout:
    make, area = thing_maker(rng, {"hardware": 1, "pen": 0.05}), rng.uniform(0.25, 0.55, 2)
    return on_a_table(spread(rng, make, area, int(rng.integers(20, 130))), 0.3)


def _heap(rng: Generator) -> Layout:
    area = rng.uniform((0.25, 0.2), (0.5, 0.36))
    count = int(area.prod() * rng.uniform(50, 170)) + 2
    return on_a_table(heap(rng, thing_maker(rng, _MOVABLE), area, count), 0.85)


def on_a_table(things: Arrangement, contained: float, margin: float = 0.0) -> Layout:
    """Put the things on a table and, with this chance, in a container, with room around them."""
    bounds = things.bounds + margin * np.array([(-1, -1, 0), (1, 1, 0)])

    def build(fixtures: Fixtures) -> tuple[Array, float]:
        rng, outer, top, lowest = fixtures.rng, bounds, 0.0, 10.0
        if rng.random() < contained:
            height = rng.uniform(0.015, 0.06) if rng.random() < 0.3 else rng.uniform(0.06, 0.24)
            inner = bounds + rng.uniform(0, 0.35, (2, 3)) ** 2 * [[-1], [1]]
            outer = supports.container(fixtures, inner, height)
            outer[1, 2], top, lowest = max(height, bounds[1, 2]), -0.005, 25 + 150 * height
        corners = supports.table(fixtures, outer, top)
        room.room(fixtures, corners, -rng.uniform(0.3, 0.85))
        return outer, lowest

    return Layout(things, build)


def _shelves(rng: Generator) -> Layout:
    area, make = rng.uniform((0.4, 0.22), (0.9, 0.42)), thing_maker(rng, _MOVABLE)
    spacing = rng.uniform(0.2, 0.38)
    levels = spacing * (np.arange(rng.integers(2, 4)) - 1.0)
    placed = []
    for level in levels:
        things = spread(rng, make, area, int(rng.integers(2, 12)), spacing - 0.04)
        placed += things.moved(np.array([0, 0, level])).placed

    def build(fixtures: Fixtures) -> tuple[Array, float]:
        outer = supports.shelves(fixtures, area, levels)
        room.room(fixtures, outer[:, :2], outer[0, 2])
        return outer, 10.0

    return Layout(Arrangement(placed, [-np.pi / 2]), build, 45.0)


def _view(layout: Layout, fixtures: Fixtures, shape: tuple[int, int]) -> LabeledFrame:
    rng = fixtures.rng
    outer, lowest = layout.build(fixtures)
    if rng.random() < 0.33:
        (arms.robot_arm if rng.random() < 0.7 else arms.human_arm)(fixtures, outer)
    solids, materials = finished(layout.things, fixtures.finishes, dark=rng.random() < 0.08)
    tracer, materials = Tracer(fixtures.solids + solids), fixtures.materials + materials
    camera = draw_camera(layout, lowest, tracer, shape, rng)
    lighting = room.lighting(fixtures, np.asarray(camera.T_world_camera)[:3, 3])
    rendering = Renderer(tracer, materials, lighting).render(camera, shape, rng)
    return LabeledFrame.sure(sensed(rendering, camera, rng), rendering.ids)


def finished(
    things: Arrangement, finishes: Finishes, dark: bool
) -> tuple[list[Solid], list[Material]]:
    """Give the things' solids, labelled from 1, and a material for each. Like things look alike."""
    solids, materials, looks = [], [], {}
    for label, placed in enumerate(things.placed, start=1):
        thing = placed.thing
        if thing not in looks:
            looks[thing] = finishes.of_thing(thing, dark)
        for parts, material in zip(thing.materials, looks[thing], strict=True):
            solids += [Solid(part, placed.pose, label) for part in parts]
            materials += [material] * len(parts)
    return solids, materials


def draw_camera(
    layout: Layout, lowest: float, tracer: Tracer, shape: tuple[int, int], rng: Generator
) -> Calibration:
    """Draw a camera that sees the things, from 0.3 to 2 m, unless every try is blocked."""
    bounds, sightlines = layout.things.bounds, layout.things.sightlines
    extent = np.linalg.norm(bounds[1] - bounds[0]).clip(0.25, 1.1)
    labels = np.array([*(solid.label for solid in tracer.solids), 0])
    centres = np.array([bounds[0], *(each.bounds.mean(axis=0) for each in layout.things.placed)])
    focal = rng.uniform(500, 640) if rng.random() < 0.7 else rng.uniform(290, 700)
    for _ in range(8):
        elevation = np.radians(lowest + (layout.highest - lowest) * rng.beta(1.3, 1.3))
        azimuth = rng.uniform(-2.9, -0.25)
        if sightlines and lowest < 20 and (rng.random() < 0.6 or layout.highest < 90):
            elevation = np.radians(rng.uniform(15, min(55, layout.highest)))
            azimuth = rng.normal(sightlines[0], 0.2)
        level = np.cos(elevation)
        towards = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
        distance = np.clip(focal / 570 * (0.3 + extent) * rng.lognormal(-0.05, 0.28), 0.3, 2)
        target = rng.normal(bounds.mean(axis=0) * (1, 1, 0.7), 0.1 * extent * np.array([1, 1, 0.3]))
        eye = target + distance * towards
        seen = tracer.trace(eye[:, None].astype(np.float32), (centres - eye).T.astype(np.float32))
        if (labels[seen.solids] > 0).mean() > 0.45:
            break
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.15 else rng.normal(0, 0.06)
    cy, cx = np.array(shape) * rng.normal((0.54, 0.5), 0.08)
    return Calibration(focal, focal, cx, cy, T_world_camera=look_at(eye, target, roll))
