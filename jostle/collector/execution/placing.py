"""Where to set a grasped object down: on a free place of the supply area, or on the pile."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from jostle.collector.pushing.candidates import footprint
from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.transforms import transform
from jostle.grasping.objects import SeenObject
from jostle.robot.scene import Scene

_CELL = 0.005
_STRIDE = 3
_TURNS = np.radians([0, -45, 45, -90, 90])
_FINGER_ROOM = 0.03
_EDGE = 0.02
_WALL_ROOM = 0.085
"""Open fingers reach this far from an object's middle, with the margin that a plan keeps."""
_HIGHEST_SUPPORT = 0.07
_SPOTS = 5


@dataclass(frozen=True, eq=False)
class Placements:
    """Placements tell what an object would meet at each of N places."""

    centres: Array
    support: Array
    """The object would lie on something this high."""
    room: Array
    """The object would be this far from anything else."""
    overhang: Array
    """The object would be this much nearer to the area's edge than it should."""


class Placer:
    def __init__(
        self, scene: Scene, area: Box, cost: Callable[[Placements], Array], stray_cost: float
    ) -> None:
        self._scene, self._area, self._cost, self._stray_cost = scene, area, cost, stray_cost
        self.spots = cache(self._spots)
        """This gives an object's best few transforms. Each turns it about the vertical in another
        way, and moves it to where it would rest."""

    def _spots(self, thing: SeenObject) -> list[Array]:
        low, high = np.array(self._area.low[:2]), np.array(self._area.high[:2])
        corner, robot = low - _FINGER_ROOM, self._scene.robot
        cells = np.indices(np.ceil((high + _FINGER_ROOM - corner) / _CELL).astype(int))
        grid = corner + _CELL * np.moveaxis(cells, 0, -1)
        heights = self._scene.heightmap.heights_at(grid)
        room = _CELL * ndimage.distance_transform_edt(np.pad(heights < 0.01, 1))[1:-1, 1:-1]
        centres = grid[::_STRIDE, ::_STRIDE].reshape(-1, 2)
        centres = centres[self._scene.may_touch(centres)]
        feet, found = footprint(thing.points), []
        feet_with_neighbours = footprint(np.concatenate([thing.points, thing.neighbours]), 0.02)
        middle = feet.mean(axis=0)
        swing = np.arctan2(*(low + high)[::-1]) - np.arctan2(*middle[::-1])
        for turn in _TURNS if len(centres) else ():
            rotation = Rotation.from_euler("z", swing + turn).as_matrix()
            spread = centres[:, None] + (feet - middle) @ rotation[:2, :2].T
            under = np.rint((spread - corner) / _CELL).astype(int)
            rows, columns = np.moveaxis(under.clip(0, np.subtract(heights.shape, 1)), -1, 0)
            overhang = _overhang(spread, self._area)
            joined = centres[:, None] + (feet_with_neighbours - middle) @ rotation[:2, :2].T
            support = np.quantile(heights[rows, columns], 0.97, axis=1)
            places = Placements(centres, support, room[rows, columns].min(axis=1), overhang.clip(0))
            costs = self._cost(places) + 0.003 * abs(turn)
            # What it touches may be a part of it that the segmenter cut off.
            costs += _overhang(joined, robot.workspace).clip(0) * self._stray_cost
            if robot.confined:
                costs += _overhang(centres[:, None], robot.workspace, _WALL_ROOM).clip(0)
            costs[(overhang > 2 * _EDGE) | (support > _HIGHEST_SUPPORT)] = np.inf
            if np.isfinite(costs[best := int(np.argmin(costs))]):
                # An object that lay on another comes down to the table.
                drop = max(thing.points[:, 2].min() - 0.03, 0)
                goal = np.r_[centres[best], support[best] - drop + 0.002]
                shift = goal - rotation @ np.r_[middle, 0]
                found.append((costs[best], transform(rotation, shift)))
        return [spot for _, spot in sorted(found, key=lambda each: each[0])[:_SPOTS]]


def _overhang(feet: Array, area: Box, edge: float = _EDGE) -> Array:
    """Return how much too near the area's edge each of (N, M, 2) footprints is."""
    beyond = np.maximum(np.subtract(area.low[:2], feet), feet - area.high[:2])
    return beyond.max(axis=(1, 2)) + edge


def apart(scene: Scene, area: Box) -> Placer:
    """Place objects with room for the fingers all round and no more, so that the next one fits."""
    far_end = np.array(area.low[:2])

    def cost(places: Placements) -> Array:
        crowding = (_FINGER_ROOM - places.room).clip(0)
        spread = np.linalg.norm(places.centres - far_end, axis=1)
        return crowding + places.support + places.overhang + 0.02 * spread

    return Placer(scene, area, cost, 0.1)


def onto(scene: Scene, area: Box, middle: Array, height_cost: float) -> Placer:
    """Place objects against the pile at `middle`. A greater `height_cost` stacks them less."""

    def cost(places: Placements) -> Array:
        distance = np.linalg.norm(places.centres - middle, axis=1)
        return distance + height_cost * places.support + 0.7 * places.room + 5 * places.overhang

    return Placer(scene, area, cost, 1.0)
