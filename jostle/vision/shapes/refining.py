"""Move a shape, and change its sizes continuously, until its surface lies on some points."""

from dataclasses import astuple, replace

import cv2
import numpy as np
from scipy.optimize import least_squares

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.vision.shapes.solids import Bowl, Cuboid, Shape, Solid, Tube

_NOISE = 0.002
"""Beyond this distance from the surface, a point pulls no harder."""
_SHRINKING = 0.008
"""Each size is pulled smaller with this share of all the points' pull. Without it, a side that the
camera cannot see would stay wherever it began."""
_THINNEST = 0.002
_STEPS = 16


def refined(shape: Shape, points: Array) -> Shape:
    rotation, origin = shape.T_world_shape[:3, :3], shape.T_world_shape[:3, 3]
    local = (points - origin) @ rotation
    sizes = np.array(astuple(shape.solid))
    pull = _SHRINKING * len(points) * _NOISE
    if shape.kind == "ring":  # Its mask often takes in some of what shows through it.
        pull *= 2

    def residuals(x: Array) -> Array:
        solid = _resized(shape.solid, sizes + x[6:])
        gaps = solid.distance((local - x[3:6]) @ cv2.Rodrigues(20 * x[:3])[0])
        # As squares, these are the pseudo-Huber loss, and a cost in proportion to each extent.
        robust = gaps * np.sqrt(2 / (1 + np.sqrt(1 + (gaps / _NOISE) ** 2)))
        return np.concatenate([robust, np.sqrt(2 * pull * (_extents(solid) + 0.05)), 0.02 * x])

    start = np.zeros(6 + len(sizes))
    x = least_squares(residuals, start, method="lm", x_scale=0.002, ftol=1e-3, max_nfev=_STEPS).x
    pose = transform(rotation @ cv2.Rodrigues(20 * x[:3])[0], origin + rotation @ x[3:6])
    return Shape(shape.kind, _resized(shape.solid, sizes + x[6:]), pose)


def _resized(solid: Solid, sizes: Array) -> Solid:
    """Give the solid the nearest sizes that make sense. What is not hollow stays so."""
    values = np.clip(sizes, 2 * _THINNEST, 0.6).tolist()
    if isinstance(solid, Tube | Bowl):
        inner = min(values[1], values[0] - _THINNEST) if solid.inner_radius else 0.0
        return replace(solid, radius=values[0], inner_radius=inner, height=values[2])
    return type(solid)(*values)


def _extents(solid: Solid) -> Array:
    if isinstance(solid, Cuboid):
        return solid.edges
    if isinstance(solid, Tube | Bowl):
        return np.array([solid.height, solid.radius - solid.inner_radius])
    return np.zeros(0)
