"""Soft shadows and ambient occlusion, from a few rays a pixel at half resolution.

Each pixel of a 3x3 tile sends its rays another way, so that the mean over any 3x3 neighbourhood
holds nine directions and no noise.
"""

from itertools import product

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.sim.raytracing.tracer import Hits, Tracer, unit

_TILE = 3
_OFF_SURFACE_M = 0.0004
_AMBIENT_REACH_M = 0.25


class Shadows:
    def __init__(
        self, tracer: Tracer, hits: Hits, shape: tuple[int, int], rng: np.random.Generator
    ) -> None:
        self._tracer, self._shape, self._rng = tracer, shape, rng
        some = np.arange(len(hits.solids)).reshape(shape)[::2, ::2]
        self._normals = hits.normals[:, some.ravel()]
        self._points = hits.points[:, some.ravel()] + _OFF_SURFACE_M * self._normals
        rows, columns = np.indices(some.shape)
        self._turns = (rows % _TILE * _TILE + columns % _TILE).ravel()
        solids = hits.solids[some]
        self._same = [near == solids for near in _neighbours(solids)]

    def lit_by(self, lamp: Array, radius: float) -> Array:
        """Give the share of a round lamp that each pixel sees."""
        towards = lamp + radius * self._directions() - self._points
        return self._smoothed(~self._tracer.blocked(self._points, towards, 1.0))

    def open_sky(self) -> Array:
        """Give the share of the light from all around that reaches each pixel."""
        seen = np.zeros(self._turns.shape, np.float32)
        scattered = self._directions()
        for side in (1, -1):
            towards = unit(self._normals + np.float32(0.98 * side) * scattered)
            seen += ~self._tracer.blocked(self._points, towards, _AMBIENT_REACH_M)
        return self._smoothed(seen / 2)

    def _directions(self) -> Array:
        """Spread nine directions evenly over the sphere, and give each pixel its own."""
        steps = np.arange(_TILE**2)
        z = 1 - (2 * steps + 1) / _TILE**2
        angles = np.pi * (3 - 5**0.5) * steps + self._rng.uniform(0, 2 * np.pi)
        level = np.sqrt(1 - z**2)
        spiral = np.array([level * np.cos(angles), level * np.sin(angles), z], np.float32)
        return spiral.take(self._turns, axis=1)

    def _smoothed(self, values: Array) -> Array:
        """Average each pixel with its neighbours on the same solid, and restore the full size."""
        image = values.astype(np.float32).reshape(self._same[0].shape)
        total = sum(near * same for near, same in zip(_neighbours(image), self._same, strict=True))
        mean = total / np.sum(self._same, axis=0, dtype=np.float32)
        return cv2.resize(mean, self._shape[::-1]).ravel()


def _neighbours(image: Array) -> list[Array]:
    padded, (height, width) = np.pad(image, _TILE // 2, "edge"), image.shape
    corners = product(range(_TILE), repeat=2)
    return [padded[top : top + height, left : left + width] for top, left in corners]
