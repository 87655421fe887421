"""What the fingers would meet at each of many poses: where they touch, and the room beside them.

Everything is in the grasp frame: y along the closing, z along the approach.
"""

from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array
from jostle.grasping.objects import ObjectPart, SeenObject
from jostle.grasping.settings import GripperSettings
from jostle.vision.visibility import Visibility

TIP, _PALM = 0.009, -0.037
"""The fingers' two ends are at these values of z."""
_ROOT_THICKNESS = 0.012
"""A finger is this much thicker at its root than at its tip."""
_BEYOND = 0.008
"""The object's slope is taken this far past each edge of a pad."""
_MISFIT = 0.01
"""An object's surface may be this much farther out than its primitive's."""
_TOUCH = 0.0025
_MARGIN = 0.002
AMPLE_ROOM = 0.024


@dataclass(frozen=True, eq=False)
class Contacts:
    """Each array is (G,) or, with a row for each finger, (2, G), and NaN where nothing is held."""

    reach: Array
    """The object's surface is this far out from the grasp's origin."""
    room: Array
    """A finger could stand this far off from the object before it met anything."""
    bite: Array
    """The deepest contact that both fingers have is this far from the fingertips."""
    overlap: Array
    """The deepest contact is this far from the nearer side of the pads."""
    slope: Array
    """This is the tangent of the wedge that would squeeze the object out of the pads."""
    skew: Array
    """This is the tangent of the angle through which closing would turn the object."""


def contacts_at(
    positions: Array,
    rotations: Array,
    widths: Array,
    target: SeenObject,
    only: ObjectPart | None,
    view: Visibility,
    gripper: GripperSettings,
) -> Contacts:
    """Find the contacts for G poses, at which the object should be about `widths` across.

    With `only`, the rest of the object is in the way, like any other thing.
    """
    count, half = len(positions), gripper.finger_width / 2
    held = (only or target).points
    points = np.concatenate([held, target.without(only)]) if only else held
    grasp, point, (x, y, z) = _near_fingers(positions, rotations, points, half + _BEYOND)
    out = np.stack([-y, y])
    between = (np.abs(y) < widths[grasp] / 2 + _MISFIT) & (point < len(held))
    on_pad = (np.abs(x) < half) & (z < TIP)

    def maximum(values: Array, chosen: Array) -> Array:
        result = np.full((2, count), -np.inf, np.float32)
        for side, picked in enumerate(np.broadcast_to(chosen, out.shape)):
            row = np.broadcast_to(values, out.shape)[side]
            np.maximum.at(result[side], grasp[picked], row[picked])
        return result

    reach = maximum(out, between & on_pad)
    reach[np.isinf(reach)] = np.nan
    gaps = out - reach[:, grasp]
    touching = between & on_pad & (gaps > -_TOUCH)
    bite = TIP + maximum(-z, touching).min(axis=0)
    # How much farther out the surface is just past each edge of a pad.
    left, right, deeper = (
        np.maximum(maximum(out, between & past) - reach, 0) / _BEYOND
        for past in (
            (x < -half) & (z < TIP),
            (x > half) & (z < TIP),
            (np.abs(x) < half) & (z > TIP),
        )
    )
    # But a step beyond a pad is no wedge if the pad lies flat: a slope would shorten the contact.
    first, last = -maximum(-x, touching), maximum(x, touching)
    length = np.nan_to_num(last - first, neginf=0.0)
    steepest = _TOUCH * (1 / (length - _TOUCH).clip(0.001) - 1 / (2 * half))
    sideways = (left - right).clip(-steepest, steepest)
    deeper = np.minimum(deeper, _TOUCH / bite.clip(0.002))
    overlap = np.minimum(half - first, half + last).min(axis=0)
    slope = np.hypot(sideways.mean(axis=0), deeper.mean(axis=0))
    in_path = ~between & (np.abs(x) < half + _MARGIN) & (z < TIP + _MARGIN) & (out > 0)
    room = -maximum(_thickness(z, gripper) - gaps, in_path & ~np.isnan(gaps)) - _MARGIN
    room = np.minimum(room, _visible_room(positions, rotations, reach, target, view, gripper))
    return Contacts(reach, room, bite, overlap, slope, np.abs(sideways[0] - sideways[1]) / 2)


def _near_fingers(
    positions: Array, rotations: Array, points: Array, half_width: float
) -> tuple[Array, Array, Array]:
    """Return the indices of each grasp and point in its fingers' slab, and their (3, P) places."""
    axes = rotations.astype(np.float32).transpose(2, 0, 1)
    origins = (axes * positions.astype(np.float32)).sum(axis=-1, keepdims=True)
    x, z = (axes[axis] @ points.T - origins[axis] for axis in (0, 2))
    grasp, point = np.nonzero((np.abs(x) < half_width) & (z > _PALM) & (z < TIP + _BEYOND))
    y = (axes[1][grasp] * points[point]).sum(axis=1) - origins[1][grasp, 0]
    return grasp, point, np.stack([x[grasp, point], y, z[grasp, point]])


def _thickness(z: Array, gripper: GripperSettings) -> Array:
    return gripper.finger_thickness + _ROOT_THICKNESS * np.clip((TIP - z) / 0.035, 0, 1)


def _visible_room(
    positions: Array,
    rotations: Array,
    reach: Array,
    target: SeenObject,
    view: Visibility,
    gripper: GripperSettings,
) -> Array:
    """Return the (2, G) room before a finger is in any shadow but its target's.

    A finger widens towards the hand, so where it ends up covers all of its way there.
    """
    edge = gripper.finger_width / 2 + _MARGIN
    z, x, stand_off = np.meshgrid(
        np.linspace(_PALM + _MARGIN, TIP + _MARGIN, 8),
        np.linspace(-edge, edge, 5),
        np.arange(-gripper.finger_thickness + 0.003, AMPLE_ROOM + 0.002, 0.003),
        indexing="ij",
    )
    # Each sample lies on the back of a finger that stands off by so much.
    local = np.stack([x, stand_off + _thickness(z, gripper) + _MARGIN, z], axis=-1).reshape(-1, 3)
    room, others = np.empty(reach.shape), view.without(target.shadow)
    for side, sign in enumerate((-1, 1)):
        axes = (rotations * (1, sign, 1)).astype(np.float32)
        origins = positions + axes[..., 1] * np.nan_to_num(reach[side, :, None])
        samples = local.astype(np.float32) @ axes.mT + origins[:, None].astype(np.float32)
        blocked = others.behind(samples)[0] > -0.001
        room[side] = np.where(blocked, stand_off.ravel() - 0.0015, AMPLE_ROOM).min(axis=1)
    return room
