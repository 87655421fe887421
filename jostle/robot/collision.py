"""Where spheres may be along a path. Each check takes (N, S) of them, and raises `MotionError`.

An arm that a force stopped may rest just within the clearance. It may leave, but not go deeper.
"""

from typing import Protocol

import numpy as np

from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import MotionError
from jostle.robot.hand import Spheres

_SWAY = 0.02
"""Fingers that start outside the workspace may go this many metres farther out on their way in."""


class Surroundings(Protocol):
    @property
    def keep_out(self) -> tuple[Box, ...]: ...

    def vertical_clearance(
        self, spheres: Spheres, clearance: float, touching: bool = False
    ) -> Array:
        """Return how far each sphere could sink, (..., S); negative if it is too close already."""

    def clearance_over_unknown(self, spheres: Spheres, clearance: float) -> Array:
        """Return how far each sphere could sink over unknown space; infinite elsewhere."""


def check_collisions(
    spheres: Spheres, around: Surroundings, clearance: float, touching: bool, escaping: bool
) -> None:
    over_table = spheres.bottoms - clearance
    floor = np.minimum(over_table[0], 0) - 1e-5 if escaping else _min_spare(over_table, clearance)
    if not (over_table >= floor).all():
        raise MotionError("the path would hit the table")
    spare = around.vertical_clearance(spheres, clearance, touching)
    floor = _min_spare(spare, clearance)
    if escaping:
        floor = np.minimum(spare[0], 0) - clearance / 2 * (spare[0] < 0)
    if not (spare >= floor).all():
        raise MotionError("the path would hit something on the table")


def check_carried(load: Spheres, around: Surroundings, clearance: float) -> None:
    if (around.clearance_over_unknown(load, clearance) < 0).any():
        raise MotionError("what the arm holds would pass where the camera has no depth")


def check_keep_out(spheres: Spheres, around: Surroundings, clearance: float, what: str) -> None:
    for box in around.keep_out:
        if not box.contains(spheres.centres, spheres.radii.max() + clearance).any():
            continue
        spare = box.distance(spheres.centres) - spheres.radii - clearance
        if not (spare >= _min_spare(spare, clearance)).all():
            raise MotionError(f"{what} would enter a keep-out box, or meet the camera")


def check_workspace(spheres: Spheres, workspace: Box) -> None:
    """Refuse fingers that pass the workspace's sides or top. Its floor is the table's check."""
    centres, radii = spheres.centres[:, spheres.fingers], spheres.radii[spheres.fingers, None]
    beyond = np.concatenate([centres - workspace.high, (workspace.low - centres)[..., :2]], axis=-1)
    outside = (beyond + radii).max(axis=(1, 2))
    start = max(outside[0], 0)
    if outside[-1] > start or outside.max() > start + min(start, _SWAY):
        raise MotionError("the fingers would leave the workspace")


def _min_spare(spare: Array, clearance: float) -> Array:
    return np.clip(spare[0] - 1e-6, -clearance / 2, 0)
