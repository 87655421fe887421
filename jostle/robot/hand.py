"""The Franka Hand's shape, as spheres that enclose it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from pydantic import Field

from jostle.core.arrays import Array
from jostle.core.settings import Settings

WIDEST_OPENING = 0.08

# (out from the pad, z, radius) in the grasp frame.
_FINGER = ((0.007, -0.001, 0.011), (0.009, -0.013, 0.014), (0.013, -0.03, 0.017))
# (z, radius, half the row's length) in the grasp frame. The last row holds link 7.
_PALM_ROWS = (
    (-0.062, 0.022, 0.088),
    (-0.08, 0.03, 0.08),
    (-0.105, 0.036, 0.075),
    (-0.135, 0.05, 0.06),
)


class Fingers(Settings):
    """The fingers' sizes default to Franka's own, and the checks take no finger to be smaller."""

    extra_length: float = Field(0.0, ge=0, le=0.15)
    """The fingers are this many metres longer than Franka's own."""
    width: float = Field(0.021, ge=0.005, le=0.05)
    """Each finger is this many metres wide. The checks assume at least Franka's own."""
    thickness: float = Field(0.0145, ge=0.003, le=0.04)
    """Each fingertip is this many metres thick, along the closing direction."""


@dataclass(frozen=True, eq=False)
class Spheres:
    centres: Array
    """The centres have the shape (..., S, 3), and the radii (S,)."""
    radii: Array
    fingers: Array
    """This (S,) mask marks the spheres of the fingers."""

    @classmethod
    def ball(cls, radius: float) -> Self:
        return cls(np.zeros((1, 3)), np.array([radius]), np.zeros(1, bool))

    @property
    def bottoms(self) -> Array:
        """This is the z of each sphere's lowest point, of shape (..., S)."""
        return self.centres[..., 2] - self.radii

    def moved(self, T: Array) -> Spheres:
        """Return the spheres, moved by each of (..., 4, 4) transforms."""
        centres = self.centres @ T[..., :3, :3].mT + T[..., None, :3, 3]
        return Spheres(centres, self.radii, self.fingers)


@lru_cache(maxsize=64)
def hand_spheres(opening: float, fingers: Fingers) -> Spheres:
    """Return the hand's spheres in the grasp frame: z along the approach, y along the closing."""
    own, longer = Fingers(), fingers.extra_length
    wider, thicker = max(fingers.width - own.width, 0), max(fingers.thickness - own.thickness, 0)
    out, z, radius = _FINGER[-1]
    shank = [
        (out, z - by, radius) for by in np.linspace(0, longer, 1 + int(np.ceil(longer / 0.01)))
    ]
    pair = [
        (0, side * ((opening + thicker) / 2 + out), z, radius + np.hypot(wider, thicker) / 2)
        for side in (-1, 1)
        for out, z, radius in (*_FINGER[:-1], *shank)
    ]
    palm = [
        (0, y, z, radius) for z, radius, reach in _PALM_ROWS for y in np.linspace(-reach, reach, 13)
    ]
    # Smaller spheres hug the palm's face, since each millimetre there is one of a grasp's depth.
    face = [(x, y, -0.05, 0.014) for x in (-0.007, 0.007) for y in np.linspace(-0.088, 0.088, 17)]
    spheres = np.concatenate([pair, np.array(palm + face) - (0, 0, longer, 0)])
    return Spheres(spheres[:, :3], spheres[:, 3], np.arange(len(spheres)) < len(pair))
