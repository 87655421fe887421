"""Scripted shoves: a finger pushes things about, and some are lifted, carried or turned over."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.sim import meshes
from jostle.sim.piles import UP, slide_in
from jostle.sim.procedural.cells.arrangements import Arrangement, Placed, fence, floored
from jostle.sim.world import UnseenWorld

_STEP_M = 0.002
_AWAY = np.array([0.0, 0.0, -9.0])
"""What is taken away goes here, under the floor."""


@dataclass(frozen=True, eq=False)
class Moment:
    poses: Array
    """The things have these (N, 4, 4) poses in the world."""
    tip: Array
    """The fingertips are at this point."""


def shoved(
    things: Arrangement, walls: Array | None, filmed: bool, count: int, rng: Generator
) -> list[Moment]:
    """Give `count` moments: one after each action or, if `filmed`, several during each.

    `walls` are the two corners of a container's floor.
    """
    with floored() as world:
        if walls is not None:
            fence(world, walls)
        script = _Script(world, things, rng)
        moments = [script.moment(np.array([0, 0, rng.uniform(0.15, 0.6)]))]
        while len(moments) < count:
            action = list(script.act(rng.uniform(0.01, 0.05) if filmed else 1.0))
            moments += action if filmed else action[-1:]
    return moments[:count]


class _Script:
    def __init__(self, world: UnseenWorld, things: Arrangement, rng: Generator) -> None:
        self._world, self._rng = world, rng
        self._things = {world.add(each.thing.parts, 0.2): each.thing for each in things.placed}
        for body, each in zip(self._things, things.placed, strict=True):
            world.set_pose(body, each.pose)
        self._present = list(self._things)
        self._finger = world.add([meshes.box((0.02, 0.02, 0.05))], 0, _AWAY)
        world.settle(self._present, 0.2)

    def moment(self, tip: Array) -> Moment:
        away = transform(np.eye(3), _AWAY)
        poses = [self._world.pose(body) if body in self._present else away for body in self._things]
        return Moment(np.array(poses), tip)

    def act(self, pace: float) -> Iterator[Moment]:
        """Do one thing, with a moment for each `pace` metres that the fingers move."""
        body, draw = self._present[self._rng.integers(len(self._present))], self._rng.random()
        bounds = Placed(self._things[body], self._world.pose(body)).bounds
        if draw < 0.1 and len(self._present) > 2:
            return self._lift(body, bounds, pace)
        if draw < 0.3 and pace < 1:
            return self._carry(body, bounds, pace)
        return self._turn_over(body, bounds) if draw > 0.93 else self._push(bounds, pace)

    def _push(self, bounds: Array, pace: float) -> Iterator[Moment]:
        rng, world, middle = self._rng, self._world, bounds.mean(axis=0)
        heading = rng.normal(size=3) - 6 * middle  # This keeps things near the middle.
        heading = heading * (1, 1, 0) / np.linalg.norm(heading[:2])
        size = bounds[1] - bounds[0]
        run_up = np.abs(heading) @ size / 2 + 0.015
        tip = middle + 0.15 * size * rng.normal(size=3) - run_up * heading
        tip[2] = bounds[0, 2] + rng.choice((0.001, 0.5 * size[2]), p=(0.75, 0.25))
        if rng.random() < 0.4:
            yield self.moment(tip + rng.uniform(0.03, 0.2) * UP)
        for step in range(1, round(rng.uniform(0.04, 0.14) / _STEP_M)):
            tip = tip + _STEP_M * heading
            world.place(self._finger, tip + 0.025 * UP)
            world.step()
            if step % round(pace / _STEP_M) == 0:
                yield self.moment(tip)
        world.place(self._finger, _AWAY)
        world.settle(self._present, 0.6)
        yield self.moment(tip + rng.uniform(0.02, 0.3) * UP)

    def _lift(self, body: int, bounds: Array, pace: float) -> Iterator[Moment]:
        tip, pose = np.append(bounds.mean(axis=0)[:2], bounds[1, 2] - 0.01), self._world.pose(body)
        for height in np.arange(0, 0.15, 2 * pace):
            self._world.set_pose(body, transform(np.eye(3), height * UP) @ pose)
            yield self.moment(tip + height * UP)
        self._present.remove(body)
        self._world.place(body, _AWAY)
        self._world.settle(self._present, 0.6)
        yield self.moment(tip + 0.6 * UP)

    def _carry(self, body: int, bounds: Array, pace: float) -> Iterator[Moment]:
        """Carry a thing in an arc to another place, turning it on the way."""
        world, rng, middle = self._world, self._rng, bounds.mean(axis=0)
        pose, grip = world.pose(body), (bounds[1, 2] - middle[2] - 0.01) * UP
        way, height = np.append(rng.normal(-middle[:2], 0.07), 0), rng.uniform(0.08, 0.25)
        turn, steps = rng.normal(0, 0.5, 3), round(0.06 / pace) + 2
        for done in np.arange(1, steps) / steps:
            place = middle + done * way + height * np.sin(np.pi * done) ** 0.5 * UP
            turned = Rotation.from_rotvec(done * turn).as_matrix()
            world.set_pose(body, transform(turned, place - turned @ middle) @ pose)
            yield self.moment(place + turned @ grip)
        yield self._set_down(body, middle[:2] + way[:2])

    def _turn_over(self, body: int, bounds: Array) -> Iterator[Moment]:
        self._world.place(body, UP, Rotation.random(rng=self._rng).as_quat())
        yield self._set_down(body, self._rng.normal(bounds.mean(axis=0)[:2], 0.04))

    def _set_down(self, body: int, place: Array) -> Moment:
        world = self._world
        world.place(body, UP)
        goal = np.append(place, 1.001 - world.bounds(body)[0, 2])
        slide_in(world, body, [each for each in self._present if each != body], goal, UP)
        world.settle(self._present, 0.8)
        return self.moment(goal + 0.2 * UP)
