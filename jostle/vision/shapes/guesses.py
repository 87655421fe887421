"""Where a fit may start: the likely orientations of some points, and a shape around them."""

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import axes_about, transform
from jostle.vision.shapes.solids import Ball, Bowl, Cuboid, Shape, Solid, Tube

_UP = np.array([0.0, 0.0, 1.0])
_MAX_RADIUS = 0.25


def orientations(kind: ShapeClass, points: Array, normals: Array) -> list[Array]:
    """List likely rotations of the shape. A cuboid's have their axes from longest to shortest."""
    thinnest, middle, longest = _principal_axes(points - points.mean(axis=0))
    if kind == "cuboid":
        agreeing = np.abs(normals @ normals.T) > 0.97
        face = _principal_axes(normals[agreeing[agreeing.sum(axis=1).argmax()]])[-1]
        return [_squared_up(points, axis) for axis in _distinct([face, _UP, thinnest], 0.999)]
    level = np.cross(_UP, _principal_axes((points - points.mean(axis=0)) * (1, 1, 0))[1])
    axes = {
        "cylinder": [_UP, level, _principal_axes(normals)[0], np.cross(_UP, level), longest],
        "ring": [thinnest, _UP, middle, np.cross(_UP, level)],
        "stick": [longest, _principal_axes(normals)[0]],
        "semi-sphere": [_UP, thinnest * np.sign(thinnest[2])],
        "sphere": [_UP],
    }[kind]
    axes = _distinct(axes, 0.98)
    return [axes_about(axis) for axis in axes + [-_UP] * (kind == "semi-sphere")]


def shape_around(kind: ShapeClass, points: Array, rotation: Array, eye: Array) -> Shape:
    """Estimate, in closed form, the shape with this rotation that the points suggest."""
    local = points @ rotation
    low, high = np.quantile(local, (0.01, 0.99), axis=0)
    centre, extents = (low + high) / 2, np.maximum(high - low, 0.004)
    solid: Solid
    if kind == "cuboid":
        solid = Cuboid(*extents)
    elif kind == "stick":
        radius = extents[:2].max() / 2
        towards = (eye @ rotation - centre)[:2]
        centre[:2] = local[:, :2].mean(axis=0) - 0.7 * radius * towards / np.linalg.norm(towards)
        solid = Tube(radius, 0.0, extents[2])
    elif kind in ("sphere", "semi-sphere"):
        centre, radius = _fit_sphere(local)
        height = float(np.clip(high[2] - centre[2] + radius, 0.2 * radius, 1.5 * radius))
        solid = Ball(radius) if kind == "sphere" else Bowl(radius + 0.002, radius - 0.002, height)
    else:
        # Floors and lids would draw the circle inwards, so only the outline of the points counts.
        outline = cv2.convexHull(local[:, :2].astype(np.float32))[:, 0]
        bottom, top = low[2] + 0.1 * extents[2], high[2] - 0.1 * extents[2]
        wall = local[(local[:, 2] > bottom) & (local[:, 2] < top)]
        seen = np.concatenate([outline, wall[:, :2]]) if kind == "cylinder" else local[:, :2]
        centre[:2], radius = _fit_sphere(seen)
        half_wall = 0.004 * (kind == "ring")
        inner_radius = max(radius - half_wall, 0.002) * (kind == "ring")
        solid = Tube(radius + half_wall, inner_radius, extents[2])
    return Shape(kind, solid, transform(rotation, rotation @ centre))


def _fit_sphere(points: Array) -> tuple[Array, float]:
    """Fit the centre and radius of a circle or sphere to the points, by Kasa's method."""
    mean = points.mean(axis=0, dtype=float)
    offsets = points - mean
    rows = np.column_stack([2 * offsets, np.ones(len(points))])
    *shift, rest = np.linalg.lstsq(rows, (offsets**2).sum(axis=1))[0]
    radius = float(np.sqrt(rest + np.dot(shift, shift)))
    shrink = min(_MAX_RADIUS / max(radius, 1e-6), 1)
    return mean + shrink * np.array(shift), max(shrink * radius, 0.004)


def _principal_axes(vectors: Array) -> Array:
    """Give the directions of least, middling and most spread, as rows."""
    return np.asarray(np.linalg.eigh(vectors.T.astype(float) @ vectors)[1].T)


def _distinct(axes: list[Array], cosine: float) -> list[Array]:
    kept: list[Array] = []
    for axis in (axis / length for axis in axes if (length := np.linalg.norm(axis)) > 0.1):
        if all(abs(axis @ other) < cosine for other in kept):
            kept.append(axis)
    return kept


def _squared_up(points: Array, normal: Array) -> Array:
    """Make a rotation with one axis along the normal, and two along the minimum-area rectangle."""
    frame = axes_about(normal)
    corners = cv2.boxPoints(cv2.minAreaRect((1000 * points @ frame[:, :2]).astype(np.float32)))
    x, y = corners[1] - corners[0]
    along = frame[:, :2] @ (np.cos(angle := np.arctan2(float(y), float(x))), np.sin(angle))
    axes = [along, np.cross(normal, along), normal]
    a, b, _ = sorted(axes, key=lambda axis: -np.ptp(points @ axis))
    return np.column_stack([a, b, np.cross(a, b)])
