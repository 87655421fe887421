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
"""By which fingers that start outside the workspace may go farther out, on their way in."""


class Surroundings(Protocol):
    @property
    def keep_out(self) -> tuple[Box, ...]: ...

    def vertical_clearance(
        self, spheres: Spheres, clearance: float, touching: bool = False
    ) -> Array:
        """(..., S): how far each sphere could sink; negative if it is too close already."""

    def clearance_over_unknown(self, spheres: Spheres, clearance: float) -> Array:
        """The same over space where a thing with no depth could be; infinite elsewhere."""


def check_collisions(
    spheres: Spheres, around: Surroundings, clearance: float, touching: bool, escaping: bool
) -> None:
    over_table = spheres.bottoms - clearance
    least = np.minimum(over_table[0], 0) - 1e-5 if escaping else _least(over_table, clearance)
    if not (over_table >= least).all():
        raise MotionError("the path would hit the table")
    room = around.vertical_clearance(spheres, clearance, touching)
    least = _least(room, clearance)
    if escaping:
        least = np.minimum(room[0], 0) - clearance / 2 * (room[0] < 0)
    if not (room >= least).all():
        raise MotionError("the path would hit something on the table")


def check_carried(load: Spheres, around: Surroundings, clearance: float) -> None:
    if (around.clearance_over_unknown(load, clearance) < 0).any():
        raise MotionError("what the arm holds would pass where the camera has no depth")


def check_keep_out(spheres: Spheres, around: Surroundings, clearance: float, what: str) -> None:
    for box in around.keep_out:
        if not box.contains(spheres.centres, spheres.radii.max() + clearance).any():
            continue
        room = box.distance(spheres.centres) - spheres.radii - clearance
        if not (room >= _least(room, clearance)).all():
            raise MotionError(f"{what} would enter a keep-out box, or meet the camera")


def check_workspace(spheres: Spheres, workspace: Box) -> None:
    """Its floor is left to the table's check."""
    centres, radii = spheres.centres[:, spheres.fingers], spheres.radii[spheres.fingers, None]
    beyond = np.concatenate([centres - workspace.high, (workspace.low - centres)[..., :2]], axis=-1)
    outside = (beyond + radii).max(axis=(1, 2))
    start = max(outside[0], 0)
    if outside[-1] > start or outside.max() > start + min(start, _SWAY):
        raise MotionError("the fingers would leave the workspace")


def _least(room: Array, clearance: float) -> Array:
    return np.asarray(np.clip(room[0] - 1e-6, -clearance / 2, 0))
