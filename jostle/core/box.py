"""An axis-aligned box, such as the robot's workspace."""

from typing import Self

import numpy as np
from pydantic import model_validator

from jostle.core.actions import Point
from jostle.core.arrays import Array
from jostle.core.settings import Settings


def raised(point: Point, height: float) -> Point:
    return point[0], point[1], point[2] + height


class Box(Settings):
    """A box is given by opposite corners, in metres in the world frame."""

    low: Point
    """This corner of the box has the least x, y and z, in metres."""
    high: Point
    """This corner of the box has the greatest x, y and z, in metres."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("each coordinate of low must be less than that of high")
        return self

    @property
    def centre(self) -> Array:
        return np.add(self.low, self.high) / 2

    def raised(self, height: float) -> Box:
        return Box(low=raised(self.low, height), high=raised(self.high, height))

    def distance(self, points: Array) -> Array:
        """Measure how far points of shape (..., 3) are from the box's surface; negative inside."""
        beyond = np.maximum(self.low - points, points - self.high)
        return np.asarray(np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(axis=-1).clip(max=0))

    def spans(self, points: Array) -> Array:
        """Tell which points of shape (..., 3) lie in the box, or straight above or below it."""
        return self.contains(points * (1, 1, 0) + (0, 0, self.low[2]))

    def contains(self, points: Array | Point, margin: float = 0.0) -> Array:
        """Tell which points of shape (..., 3) lie in the box enlarged by `margin`."""
        points = np.asarray(points)
        inside = np.ones(points.shape[:-1], bool)
        for axis, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            along = points[..., axis]  # Numpy is slow to reduce over a last axis of three.
            inside &= (along >= np.float64(low - margin)) & (along <= np.float64(high + margin))
        return inside
