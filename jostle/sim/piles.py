"""Arrange bodies on the table, whose top is z = 0, so that they touch."""

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.sim.world import World

_CLEAR_OF_EVERYTHING = 3.0
_APART = 0.03
UP = np.array([0.0, 0.0, 1.0])


def arrange(
    world: World, bodies: list[int], centre: Array, piled: float, rng: np.random.Generator
) -> None:
    """Slide each body in until it touches the rest or, with chance `piled`, lower it onto them."""
    for index, body in enumerate(bodies):
        world.place(body, (_CLEAR_OF_EVERYTHING + index, 0, 1))
    for index, body in enumerate(bodies):
        others = bodies[:index]
        tilt = rng.choice((0, np.pi / 2), 2, p=(0.65, 0.35))
        turn = Rotation.from_euler("xyz", (*tilt, rng.uniform(0, 2 * np.pi)))
        world.place(body, (0, 0, 1), turn.as_quat())
        resting = 1.001 - world.bounds(body)[0, 2]
        if others and rng.random() < piled:
            under = world.position(others[rng.integers(index)])[:2]
            goal = np.array([*((under + centre) / 2 + rng.normal(0, 0.015, 2)), resting])
            away = UP
        else:
            goal = np.array([*(centre + rng.normal(0, 0.02, 2)), resting])
            angle = rng.uniform(0, 2 * np.pi)
            away = np.array([np.cos(angle), np.sin(angle), 0.0])
        slide_in(world, body, others, goal, away)
    world.settle(bodies, 1.0)


def scatter(world: World, bodies: list[int], areas: list[Box], rng: np.random.Generator) -> None:
    """Lay each body down in its own area, apart from the rest if there is room."""
    for index, body in enumerate(bodies):
        world.place(body, (_CLEAR_OF_EVERYTHING + index, 0, 1))
    for index, (body, area) in enumerate(zip(bodies, areas, strict=True)):
        best = -np.inf, np.zeros(3), np.zeros(4)
        for _ in range(40):
            turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_quat()
            world.place(body, np.append(rng.uniform(area.low, area.high)[:2], 1), turn)
            low, high = world.bounds(body)
            world.place(body, position := world.position(body) - (0, 0, low[2] - 0.001))
            inside = min(*(low - area.low)[:2], *(area.high - high)[:2], _APART)
            room = min([inside, *(world.gap(body, other, _APART) for other in bodies[:index])])
            best = max(best, (room, position, turn), key=lambda each: each[0])
        world.place(body, best[1], best[2])
        slide_in(world, body, bodies[:index], best[1], UP)
    world.settle(bodies, 1.0)


def slide_in(
    world: World, body: int, others: list[int], goal: Array, away: Array, gap: float = 0.0
) -> None:
    """Bring a body towards `goal` from the direction `away`, until it is `gap` from another."""
    distance = 0.6
    for _ in range(40):
        world.place(body, goal + distance * away)
        reach = distance + gap
        free = min((world.gap(body, other, reach) for other in others), default=reach) - gap
        if free < 0.001:
            break
        distance -= free
    world.place(body, goal + distance * away)
