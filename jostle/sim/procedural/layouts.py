"""Put things on the table as people and robots leave them: packed, stacked, heaped, in a row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.sim.meshes import QUARTER
from jostle.sim.piles import UP, slide_in
from jostle.sim.procedural.shapes import Thing
from jostle.sim.world import World

_AXIS_UP = ((0, QUARTER), (QUARTER, 0), (0, 0))
"""These turns about x and y stand a thing on its x, y or z."""
_UP_CHANCES = {"box": (0.25, 0.3, 0.45), "tool": (0, 0.2, 0.8)} | dict.fromkeys(
    ("can", "ball", "pillow", "vessel", "bottle", "compound", "glass"), (0.14, 0.14, 0.72)
)
"""These are the chances that a thing's x, y or z is upright. Other families have their z so."""
_MOVES = ("beside", "flush", "apart", "stacked", "dropped", "screened")
_STYLES = (
    (0.45, 0.25, 0.1, 0.05, 0.05, 0.1),
    (0.15, 0.1, 0.1, 0.55, 0.0, 0.1),
    (0.4, 0.0, 0.05, 0.05, 0.5, 0.0),
    (0.15, 0.05, 0.15, 0.1, 0.0, 0.55),
    (0.3, 0.1, 0.2, 0.15, 0.15, 0.1),
)
"""Each move has these chances in a packed, stacked, heaped, screened and mixed scene."""

type ThingMaker = Callable[[float, str | None], Thing]
"""It makes a thing about so many metres across, of the family named or of any."""


def resting_turn(
    thing: Thing, rng: np.random.Generator, up: int | None = None, yaw: float | None = None
) -> tuple[Rotation, int, float]:
    """Draw how a thing stands or lies on its own. Also give its upright axis, and its yaw."""
    if up is None:
        up = int(rng.choice(3, p=_UP_CHANCES.get(thing.family, (0, 0, 1))))
    flipped = np.pi * (rng.random() < (0.15 if thing.family in ("vessel", "box") else 0))
    yaw = rng.uniform(0, 2 * np.pi) if yaw is None else yaw
    return Rotation.from_euler("xyz", (_AXIS_UP[up][0] + flipped, _AXIS_UP[up][1], yaw)), up, yaw


def _footprint(thing: Thing, up: int) -> Array:
    return np.abs(Rotation.from_euler("xy", _AXIS_UP[up]).apply(thing.extents))[:2]


@dataclass(frozen=True)
class _Placed:
    body: int
    yaw: float
    level: bool
    """If true, the thing's top is flat enough to stand another on."""


class SceneLayout:
    """A layout fills the table (z = 0) around the origin. The camera's side is negative y."""

    def __init__(self, world: World, rng: np.random.Generator, make: ThingMaker) -> None:
        self._world, self._rng, self._make = world, rng, make
        self.things: dict[int, Thing] = {}
        """Each body is this thing."""
        self._placed: list[_Placed] = []
        self._last: Thing | None = None
        self._typical = 0.07 + 0.12 * rng.random() ** 1.2
        self.sightlines: list[float] = []
        """From these azimuths, one thing cuts another in two."""
        style = _STYLES[rng.integers(len(_STYLES))]
        is_sparse = rng.random() < 0.2
        count = rng.integers(2, 5) if is_sparse else rng.integers(5, 1.0 / self._typical + 5)
        while len(self._placed) < count:
            getattr(self, f"_{rng.choice(_MOVES, p=style)}")()
        world.settle(self.bodies, 0.8)

    @property
    def bodies(self) -> list[int]:
        return [placed.body for placed in self._placed]

    def _beside(self, gap: float = 0.0) -> None:
        goal = self._rng.normal(0, 0.02, 2)
        self._slide(self._add(self._thing()), goal, self._rng.uniform(0, 2 * np.pi), gap)

    def _apart(self) -> None:
        self._beside(self._rng.uniform(0.005, 0.08))

    def _flush(self) -> None:
        """Place a thing square against a neighbour, as on a shelf."""
        if not self._placed:
            return self._beside()
        rng, other = self._rng, self._placed[self._rng.integers(len(self._placed))]
        placed = self._add(self._thing("box" if rng.random() < 0.6 else None), yaw=other.yaw)
        goal = self._world.position(other.body)[:2] + rng.normal(0, 0.008, 2)
        return self._slide(placed, goal, other.yaw + QUARTER * rng.integers(4))

    def _stacked(self) -> None:
        rng, world = self._rng, self._world
        bases = [p for p in self._placed[-3:] if p.level and world.bounds(p.body)[1, 2] < 0.2]
        if not bases:
            thing = self._thing(str(rng.choice(("box", "box", "can"))), 1.2)
            placed = self._add(thing, 2)
            return self._slide(placed, np.zeros(2), rng.uniform(0, 2 * np.pi), rng.uniform(0, 0.03))
        base = bases[-1]
        yaw = base.yaw + QUARTER * rng.integers(2) + rng.normal(0, 0.08)
        thing = self._thing(rng.choice(("box", "box", "can", "")), 0.9)
        up = 2 if rng.random() < 0.6 else None
        placed = self._add(thing, up, yaw if rng.random() < 0.5 else None)
        spread = 0.1 * np.ptp(world.bounds(base.body), axis=0)[:2].min()
        return self._approach(placed, world.position(base.body)[:2] + rng.normal(0, spread, 2))

    def _dropped(self) -> None:
        if not self._placed:
            return self._beside()
        under = self._world.position(self.bodies[self._rng.integers(len(self._placed))])[:2]
        return self._approach(self._add(self._thing()), under / 2 + self._rng.normal(0, 0.015, 2))

    def _screened(self) -> None:
        """Stand a narrow thing before a long one, or before the gap between two."""
        rng, world = self._rng, self._world
        azimuth = self.sightlines[0] if self.sightlines else rng.uniform(-2.3, -0.85)
        family = rng.choice(("box", "box", "can", "bottle", ""))
        long = self._thing(family, 1.3)
        up = int(rng.choice(np.argsort(long.extents)[:2]))
        lengthwise = _footprint(long, up).argmax()
        yaw = azimuth + QUARTER * (1 - lengthwise) + rng.normal(0, 0.25)
        behind = self._add(long, up, yaw)
        self._slide(behind, np.zeros(2), azimuth + QUARTER * rng.choice((-1, 1)))
        middle = world.position(behind.body)[:2]
        if rng.random() < 0.25:
            second = self._add(self._thing(family), up, yaw + rng.normal(0, 0.3))
            self._slide(second, middle, azimuth + QUARTER, rng.uniform(0, 0.03))
            middle = (middle + world.position(second.body)[:2]) / 2
        for _ in range(4):
            tall = self._thing(rng.choice(("box", "box", "can", "bottle")), 1.25)
            if tall.extents.min() < 0.45 * min(tall.extents.max(), long.extents.max()):
                break
        up = int(tall.extents.argmax())
        narrow = _footprint(tall, up).argmin()
        before = self._add(tall, up, azimuth + QUARTER * (1 - narrow) + rng.normal(0, 0.25))
        self._slide(before, middle + rng.normal(0, 0.01, 2), azimuth, rng.uniform(0, 0.22) ** 2)
        self.sightlines.append(azimuth)

    def _thing(self, family: str | None = None, scale: float = 1.0) -> Thing:
        """Return a new thing or, now and then, the last again: a table often holds look-alikes."""
        last = self._last
        if last is None or (family and family != last.family) or self._rng.random() > 0.08:
            size = min(self._typical * scale * self._rng.uniform(0.6, 1.35), 0.22)
            last = self._last = self._make(size, family)
        return last

    def _add(self, thing: Thing, up: int | None = None, yaw: float | None = None) -> _Placed:
        """Add a body on the table's plane, far from the rest, with its axis `up` upright."""
        world = self._world
        turn, up, yaw = resting_turn(thing, self._rng, up, yaw)
        body = world.add(thing.parts, 0.2)
        self.things[body] = thing
        world.place(body, (5, 0, 1), turn.as_quat())
        world.place(body, (5, 0, 1.0005 - world.bounds(body)[0, 2]))
        return _Placed(body, yaw, thing.family == "box" or (thing.family == "can" and up == 2))

    def _slide(self, placed: _Placed, goal: Array, azimuth: float, gap: float = 0.0) -> None:
        self._approach(placed, goal, np.array([np.cos(azimuth), np.sin(azimuth), 0]), gap)

    def _approach(self, placed: _Placed, goal: Array, away: Array = UP, gap: float = 0.0) -> None:
        resting = np.append(goal, self._world.position(placed.body)[2])
        slide_in(self._world, placed.body, self.bodies, resting, away, gap)
        self._placed.append(placed)
