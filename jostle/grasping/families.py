"""The families of grasps of each primitive. A grasp is a pinch, and a way to approach it."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np

from jostle.core.arrays import Array
from jostle.core.transforms import apply, axes_about
from jostle.grasping.contacts import TIP
from jostle.grasping.settings import GripperSettings
from jostle.vision.shapes.solids import Ball, Bowl, Cuboid, Shape, Tube

Family = Literal["wall", "rim", "side", "edge", "centre", "top-down"]

SPARE = 0.006
"""This much of the opening is left when the gripper takes all it can of something too wide."""
_BITE = 0.022
"""The middle of the pads should come this far from an edge."""
_THIN_RING = 0.02
_LEANS = np.radians([0, -15, 15, -30, 30, -48, 48, -62, 62, -74, 74])
_STEEPEST = np.radians(78)
_Z = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Pinches:
    family: Family
    centres: Array
    """These (N, 3) points lie midway between the two contacts."""
    closings: Array
    """These (N, 3) unit vectors lead from one contact to the other."""
    widths: Array
    """The two contacts are these (N,) distances apart."""
    short: float = 0.0
    """The grasp's origin must stay this far before the centres."""

    def approached(self) -> tuple[Array, Array]:
        """Return the pinch's index and the grasp frame's rotation, for each approach to each.

        The hand leans about the closing line, from as upright as can be to nearly level.
        """
        closing = self.closings[:, None]
        down = closing * closing[..., 2:] - _Z
        down /= np.linalg.norm(down, axis=-1, keepdims=True) + 1e-9
        leans = _LEANS[: 1 if self.family == "top-down" else None, None]
        approach = np.cos(leans) * down + np.sin(leans) * np.cross(closing, down)
        index, lean = np.nonzero(-approach[..., 2] > np.cos(_STEEPEST))
        y, z = self.closings[index], approach[index, lean]
        return index, np.stack([np.cross(y, z), y, z], axis=-1)


def pinches_of(shape: Shape, gripper: GripperSettings) -> list[Pinches]:
    """Return the pinches that the gripper can span, in the world, most of a finger apart."""
    T, solid, step = shape.T_world_shape.copy(), shape.solid, 0.7 * gripper.finger_width
    if isinstance(solid, Cuboid):
        found = _cuboid(solid, step)
    else:
        # Spun about its axis, so that one of the closing lines is level.
        T[:3, :3] = np.eye(3) if isinstance(solid, Ball) else axes_about(T[:3, 2])
        found = _round(solid, step)
    pinches = []
    for family, centres, closings, width in found:
        short, span = 0.0, gripper.opening - SPARE
        if width > span and not isinstance(solid, Cuboid) and width == 2 * astuple(solid)[0]:
            # A little too wide, but round: the fingertips can hold it short of its middle.
            short, width = TIP + float(np.sqrt(width**2 - span**2)) / 2, max(span, 0.91 * width)
        if width < gripper.opening:
            centres, closings = (a.reshape(-1, 3) for a in np.broadcast_arrays(centres, closings))
            centres, closings = apply(T, centres), closings @ T[:3, :3].T
            pinches.append(Pinches(family, centres, closings, np.full(len(centres), width), short))
    return pinches


type _Found = Iterator[tuple[Family, Array, Array, float]]
"""Each has centres and closing lines that broadcast together in the shape's frame, and a width."""


def _cuboid(box: Cuboid, step: float) -> _Found:
    """Yield pinches across each pair of faces: through the middle, and along the four edges."""
    for axis, across in enumerate(np.eye(3)):
        yield "centre", np.zeros(3), across, box.edges[axis]
        for first, second in np.array([(1, 2), (2, 1)]) + axis:
            inset = max(box.edges[first % 3] / 2 - _BITE, 0)
            sides = np.unique([-inset, inset])[:, None, None] * np.eye(3)[first % 3]
            along = _along(box.edges[second % 3], step)[:, None] * np.eye(3)[second % 3]
            yield "edge", sides + along, across, box.edges[axis]


def _round(solid: object, step: float) -> _Found:
    assert isinstance(solid, Ball | Bowl | Tube)
    if isinstance(solid, Ball):
        tilts = np.radians([0, -20, 20])[:, None, None]
        lines = np.cos(tilts) * _spokes(24)[:12] + np.sin(tilts) * _Z
        yield "centre", np.zeros(3), lines, 2 * solid.radius
        return
    middle, wall = (solid.radius + solid.inner_radius) / 2, solid.radius - solid.inner_radius
    spokes = _spokes(4 * int(np.clip(np.pi * middle / 2 / step, 4, 6)))
    if isinstance(solid, Bowl):
        for bite in (_BITE, _BITE / 2):
            angle = max(solid.rim_angle - bite / middle, 0)
            normals = np.sin(angle) * spokes - np.cos(angle) * _Z
            yield "rim", middle * normals, normals, wall
        rim = -solid.radius * np.cos(solid.rim_angle) * _Z
        yield "centre", rim, _spokes(16)[:8], 2 * solid.radius * np.sin(min(solid.rim_angle, 1.57))
        return
    heights = _along(solid.height, step)[:, None, None] * _Z
    yield "side", heights, _spokes(24)[:12], 2 * solid.radius
    if not solid.inner_radius:
        yield "centre", np.zeros(3), _Z, solid.height
        return
    insets = np.maximum(solid.height / 2 - np.array([_BITE, _BITE / 2]), 0)
    ends = np.unique([-insets, insets])[:, None, None] * _Z
    yield "wall", middle * spokes + ends, spokes, wall
    yield "rim", middle * spokes, _Z, solid.height
    if solid.height < min(_THIN_RING, 2.2 * wall):  # A bent bar, to be pinched from any side.
        angles = np.radians([-60, -30, 30, 60])[:, None, None]
        lines = np.cos(angles) * spokes + np.sin(angles) * _Z
        yield "side", middle * spokes, lines, max(wall, solid.height)


def _along(length: float, step: float) -> Array:
    """Return offsets from the middle, 0 included, that keep the pads on something so long."""
    reach = max(length / 2 - 0.012, 0)
    count = min(round(reach / step), 5)
    return np.linspace(-reach, reach, 2 * count + 1) * bool(count)


def _spokes(count: int) -> Array:
    angles = np.arange(count) * 2 * np.pi / count
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
