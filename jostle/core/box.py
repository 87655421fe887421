"""An axis-aligned box, such as the robot's workspace."""

from typing import Self

import numpy as np
from pydantic import model_validator

from jostle.core.actions import Point
from jostle.core.arrays import Array
from jostle.core.settings import Settings


class Box(Settings):
    """Opposite corners, in metres in the world frame."""

    low: Point
    high: Point

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("each coordinate of low must be less than that of high")
        return self

    def contains(self, points: Array, margin: float = 0.0) -> Array:
        """Which points of shape (..., 3) lie in the box grown by `margin`."""
        inside = (points >= np.subtract(self.low, margin)) & (points <= np.add(self.high, margin))
        return np.asarray(inside.all(axis=-1))
