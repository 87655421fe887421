"""Ways to arrange things on a level surface at z = 0: in a pile, spread out, or in a heap."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.sim import meshes
from jostle.sim.piles import UP, slide_in
from jostle.sim.procedural.layouts import SceneLayout, ThingMaker, resting_turn
from jostle.sim.procedural.shapes import Thing
from jostle.sim.world import UnseenWorld

_CELL_M = 0.01


@dataclass(frozen=True, eq=False)
class Placed:
    thing: Thing
    pose: Array

    @property
    def bounds(self) -> Array:
        points = self.thing.vertices @ self.pose[:3, :3].T + self.pose[:3, 3]
        return np.array([points.min(axis=0), points.max(axis=0)])


@dataclass(frozen=True)
class Arrangement:
    placed: list[Placed]
    sightlines: list[float] = field(default_factory=list)
    """From these azimuths, one thing cuts another in two."""

    @property
    def bounds(self) -> Array:
        corners = np.concatenate([np.zeros((1, 3)), *(each.bounds for each in self.placed)])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def moved(self, offset: Array) -> Arrangement:
        shift = transform(np.eye(3), offset)
        return Arrangement([Placed(each.thing, shift @ each.pose) for each in self.placed])


def pile(rng: Generator, make: ThingMaker) -> Arrangement:
    """Pack, stack and lean things against each other."""
    with floored() as world:
        layout = SceneLayout(world, rng, make)
        return Arrangement(_settled(world, layout.things), layout.sightlines)


def heap(rng: Generator, make: ThingMaker, area: Array, count: int) -> Arrangement:
    """Drop things between four walls, which enclose this width and depth."""
    with floored() as world:
        fence(world, np.array([-area, area]) / 2)
        things: dict[int, Thing] = {}
        for thing in _things(rng, make, count):
            if thing.extents.max() < 0.9 * area.min():
                body = world.add(thing.parts, 0.2)
                turn = Rotation.from_rotvec(rng.normal(0, 0.3, 3)) * resting_turn(thing, rng)[0]
                world.place(body, (0, 0, 1), turn.as_quat())
                low, high = world.bounds(body)
                room = np.maximum(area - (high - low)[:2], 0) / 2
                goal = np.array([*rng.uniform(-room, room), 1.001 - low[2]])
                slide_in(world, body, list(things), goal, UP)
                things[body] = thing
                world.step(3)
        world.settle(list(things), 0.6)
        return Arrangement(_settled(world, things))


def spread(
    rng: Generator, make: ThingMaker, area: Array, count: int, headroom: float = 1.0
) -> Arrangement:
    """Set things down wherever there is room, within this width and depth."""
    taken, placed = np.zeros(np.ceil(area / _CELL_M).astype(int), bool), []
    for thing in _things(rng, make, count):
        turn = resting_turn(thing, rng)[0].as_matrix()
        low, high = Placed(thing, transform(turn, (0, 0, 0))).bounds
        cells = np.ceil(0.95 * (high - low)[:2] / _CELL_M).astype(int)
        for _ in range(12 * (high[2] - low[2] < headroom and all(cells < taken.shape))):
            x, y = corner = rng.integers(taken.shape - cells)
            if not (under := taken[x : x + cells[0], y : y + cells[1]]).any():
                under[:] = True
                position = np.array([*(corner * _CELL_M - area / 2), 0]) - low
                placed.append(Placed(thing, transform(turn, position)))
                break
    return Arrangement(placed)


def _things(rng: Generator, make: ThingMaker, count: int) -> list[Thing]:
    """Make things, the largest first. Some scenes hold many that look alike."""
    typical, alike = rng.uniform(0.06, 0.16), rng.choice((0.05, 0.3, 0.85), p=(0.7, 0.2, 0.1))
    things: list[Thing] = []
    for _ in range(count):
        again = things and (len(things) > 25 or rng.random() < alike)
        new = None if again else make(typical * rng.uniform(0.6, 1.4), None)
        things.append(new or things[rng.integers(len(things))])
    return sorted(things, key=lambda thing: -thing.extents.max())


def fence(world: UnseenWorld, corners: Array) -> None:
    """Put four walls around the rectangle with these (2, 2) corners."""
    for axis in (0, 1):
        wall = meshes.box(np.where(np.arange(3) == axis, 0.2, 3))
        for place in corners[1, axis] + 0.1, corners[0, axis] - 0.1:
            world.add([wall], 0, place * np.eye(3)[axis])


def floored() -> UnseenWorld:
    """Make a world with a floor at z = 0."""
    world = UnseenWorld(1 / 100, 10)
    world.add([meshes.box((14, 14, 1))], 0, (0, 0, -0.501))
    return world


def _settled(world: UnseenWorld, things: dict[int, Thing]) -> list[Placed]:
    """Read where the bodies came to rest, but for any that rolled away."""
    near = (body for body in things if np.abs(world.position(body)).max() < 0.6)
    return [Placed(things[body], world.pose(body)) for body in near]
