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
_HIGHEST_SUPPORT = 0.07
_SPOTS = 5


@dataclass(frozen=True, eq=False)
class Spot:
    T_there_here: Array
    """Turns an object about the vertical, and moves it to where it would rest."""


@dataclass(frozen=True, eq=False)
class Options:
    """What an object would meet at each of N places."""

    centres: Array
    support: Array
    """The height of what it would lie on."""
    room: Array
    """Its distance from anything else."""
    overhang: Array
    """How much nearer it would come to the area's edge than it should."""


class Placer:
    def __init__(
        self, scene: Scene, area: Box, cost: Callable[[Options], Array], caution: float
    ) -> None:
        self._scene, self._area, self._cost, self._caution = scene, area, cost, caution
        self.spots = cache(self._spots)
        """The best few for an object, each turned another way."""

    def _spots(self, thing: SeenObject) -> list[Spot]:
        low, high = np.array(self._area.low[:2]), np.array(self._area.high[:2])
        corner = low - _FINGER_ROOM
        cells = np.indices(np.ceil((high + _FINGER_ROOM - corner) / _CELL).astype(int))
        places = corner + _CELL * np.moveaxis(cells, 0, -1)
        heights = self._scene.heightmap.heights_at(places)
        room = _CELL * ndimage.distance_transform_edt(np.pad(heights < 0.01, 1))[1:-1, 1:-1]
        centres = places[::_STRIDE, ::_STRIDE].reshape(-1, 2)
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
            options = Options(centres, support, room[rows, columns].min(axis=1), overhang.clip(0))
            costs = self._cost(options) + 0.003 * abs(turn)
            # What it touches may be a part of it that the segmenter cut off.
            costs += _overhang(joined, self._scene.robot.workspace).clip(0) * self._caution
            costs[(overhang > 2 * _EDGE) | (support > _HIGHEST_SUPPORT)] = np.inf
            if np.isfinite(costs[best := int(np.argmin(costs))]):
                # An object that lay on another comes down to the table.
                drop = max(thing.points[:, 2].min() - 0.03, 0)
                goal = np.r_[centres[best], support[best] - drop + 0.002]
                shift = goal - rotation @ np.r_[middle, 0]
                found.append((costs[best], Spot(transform(rotation, shift))))
        return [spot for _, spot in sorted(found, key=lambda each: each[0])[:_SPOTS]]


def _overhang(feet: Array, area: Box) -> Array:
    """For (N, M, 2) footprints."""
    beyond = np.maximum(np.subtract(area.low[:2], feet), feet - area.high[:2])
    return np.asarray(beyond.max(axis=(1, 2)) + _EDGE)


def apart(scene: Scene, area: Box) -> Placer:
    """With room for the fingers all round and no more, so that the next one fits too."""
    far_end = np.array(area.low[:2])

    def cost(options: Options) -> Array:
        crowding = (_FINGER_ROOM - options.room).clip(0)
        spread = np.linalg.norm(options.centres - far_end, axis=1)
        return np.asarray(crowding + options.support + options.overhang + 0.02 * spread)

    return Placer(scene, area, cost, 0.1)


def onto(scene: Scene, area: Box, middle: Array, shyness: float) -> Placer:
    """Touching the pile around `middle`. The greater `shyness`, the less it is stacked."""

    def cost(options: Options) -> Array:
        distance = np.linalg.norm(options.centres - middle, axis=1)
        return np.asarray(
            distance + shyness * options.support + 0.7 * options.room + 5 * options.overhang
        )

    return Placer(scene, area, cost, 1.0)
