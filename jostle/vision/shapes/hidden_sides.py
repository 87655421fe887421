"""Where a fitted shape ends on the sides that the camera cannot see."""

from dataclasses import replace

import numpy as np

from jostle.core.arrays import Array
from jostle.core.transforms import apply, transform
from jostle.vision.shapes.solids import Cuboid, Shape, Tube
from jostle.vision.visibility import Visibility

_NEAR = 0.006


def extend_to_points(shape: Shape, points: Array, eye: Array) -> Shape:
    """Extend hidden sides to the last points that lie on the shape, since a fit draws them in."""
    T_shape_world = np.linalg.inv(shape.T_world_shape)
    local = apply(T_shape_world, points[np.abs(shape.distance(points)) < _NEAR])
    view = apply(T_shape_world, eye)
    for axis, field in _lengths(shape).items() if len(local) else ():
        half = getattr(shape.solid, field) / 2
        for sign in (-1, 1):
            beyond = float(np.quantile(sign * local[:, axis], 0.998)) - half
            if beyond > 0 and sign * view[axis] < 0.25 * np.linalg.norm(view):
                shape = _lengthened(shape, axis, sign * beyond)
    return shape


def extend_to_table(shape: Shape, visibility: Visibility) -> Shape:
    """Extend a shape down to the table, unless the camera sees that it ends sooner."""
    rises = shape.T_world_shape[2, :3]
    axis = int(np.abs(rises).argmax())
    if axis not in _lengths(shape) or abs(rises[axis]) < 0.95:
        return shape
    half = getattr(shape.solid, _lengths(shape)[axis]) / 2
    missing = float(shape.T_world_shape[2, 3] / abs(rises[axis]) - half)
    # Handles and necks are held up by the rest of their objects.
    if missing < 0.002 or (shape.kind in ("ring", "stick") and missing > 0.01):
        return shape
    longer = _lengthened(shape, axis, -np.sign(rises[axis]) * missing)
    added = longer.surface(0.008)[0]
    added = added[shape.distance(added) > 0.002]
    return shape if visibility.sees_through(added).sum() > 0.08 * len(added) else longer


def _lengths(shape: Shape) -> dict[int, str]:
    """Map each axis along which the shape has flat ends to the name of its size along it."""
    if isinstance(shape.solid, Cuboid):
        return dict(enumerate("xyz"))
    return {2: "height"} if isinstance(shape.solid, Tube) else {}


def _lengthened(shape: Shape, axis: int, by: float) -> Shape:
    """Lengthen the shape along an axis, at the end that has the sign of `by`."""
    field = _lengths(shape)[axis]
    solid = replace(shape.solid, **{field: getattr(shape.solid, field) + abs(float(by))})
    shift = transform(np.eye(3), by / 2 * np.eye(3)[axis])
    return Shape(shape.kind, solid, shape.T_world_shape @ shift)
