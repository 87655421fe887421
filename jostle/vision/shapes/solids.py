"""The geometry of the primitives, each in its own frame. Round ones turn about z."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jostle.core.arrays import Array
from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import apply


@dataclass(frozen=True)
class Solid(ABC):
    """A solid's fields are its sizes, in metres."""

    @property
    @abstractmethod
    def depth(self) -> float:
        """A solid's depth is about its volume over its area."""

    @abstractmethod
    def distance(self, points: Array) -> Array:
        """Give the signed distance from each of (..., 3) points to the surface; negative inside."""

    @abstractmethod
    def surface(self, spacing: float) -> tuple[Array, Array]:
        """Sample (N, 3) points about `spacing` apart, and their outward normals."""


@dataclass(frozen=True)
class Cuboid(Solid):
    x: float
    y: float
    z: float

    @property
    def edges(self) -> Array:
        return np.array([self.x, self.y, self.z])

    @property
    def depth(self) -> float:
        return float(0.5 / (1 / self.edges).sum())

    def distance(self, points: Array) -> Array:
        return _from_box(np.abs(points) - self.edges / 2)

    def surface(self, spacing: float) -> tuple[Array, Array]:
        lines = [(_steps(edge, spacing) - 0.5) * edge for edge in self.edges]
        points, normals = [], []
        for axis, edge in enumerate(self.edges):
            sides = [*lines[:axis], np.array([-edge, edge]) / 2, *lines[axis + 1 :]]
            points.append(np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 3))
            normals.append(np.sign(points[-1]) * np.eye(3)[axis])
        return np.concatenate(points), np.concatenate(normals)


class Round(Solid):
    @abstractmethod
    def outline(self) -> Array:
        """Give (N, 2) radii and heights, anticlockwise, that sweep the surface about z."""

    def surface(self, spacing: float) -> tuple[Array, Array]:
        outline = self.outline()
        travelled = np.r_[0, np.linalg.norm(np.diff(outline, axis=0), axis=1).cumsum()]
        at = _steps(travelled[-1], spacing) * travelled[-1]
        circles = np.column_stack([np.interp(at, travelled, side) for side in outline.T])
        slopes = np.array([(b[1] - a[1], a[0] - b[0]) for a, b in pairwise(outline)])
        slopes = slopes[np.searchsorted(travelled, at) - 1]
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
        counts = np.ceil(2 * np.pi * circles[:, 0] / spacing).astype(int).clip(1)
        angles = 2 * np.pi * np.concatenate([np.arange(count) / count for count in counts])
        turn = np.column_stack([np.cos(angles), np.sin(angles), np.ones(len(angles))])
        points, normals = (each.repeat(counts, axis=0)[:, (0, 0, 1)] for each in (circles, slopes))
        return points * turn, normals * turn


@dataclass(frozen=True)
class Tube(Round):
    """A tube is a cylinder, a ring or a stick. With no inner radius it is solid."""

    radius: float
    inner_radius: float
    height: float

    @property
    def depth(self) -> float:
        return (self.radius - self.inner_radius) / 2

    def distance(self, points: Array) -> Array:
        out = np.hypot(points[..., 0], points[..., 1])
        radial = out - self.radius
        if self.inner_radius:
            radial = np.maximum(radial, self.inner_radius - out)
        return _from_box(np.stack([radial, np.abs(points[..., 2]) - self.height / 2], axis=-1))

    def outline(self) -> Array:
        outer, inner, top = self.radius, self.inner_radius, self.height / 2
        corners = [(inner, -top), (outer, -top), (outer, top), (inner, top), (inner, -top)]
        return np.array(corners if inner else corners[:-1])


@dataclass(frozen=True)
class Bowl(Round):
    """A bowl is the lowest `height` of a hollow sphere about the origin."""

    radius: float
    inner_radius: float
    height: float

    @property
    def depth(self) -> float:
        return (self.radius - self.inner_radius) / 2

    @property
    def rim_angle(self) -> float:
        """The rim lies at this angle from the bottom, as seen from the origin."""
        return float(np.arccos(np.clip(1 - self.height / self.radius, -0.9, 0.99)))

    def distance(self, points: Array) -> Array:
        reach = np.linalg.norm(points, axis=-1)
        angle = np.arctan2(np.hypot(points[..., 0], points[..., 1]), -points[..., 2])
        radial = np.maximum(reach - self.radius, self.inner_radius - reach)
        return _from_box(np.stack([radial, (angle - self.rim_angle) * reach], axis=-1))

    def outline(self) -> Array:
        arc = _arc(self.rim_angle)
        return np.concatenate([self.radius * arc, self.inner_radius * arc[::-1]])


@dataclass(frozen=True)
class Ball(Round):
    radius: float

    @property
    def depth(self) -> float:
        return self.radius / 3

    def distance(self, points: Array) -> Array:
        return np.asarray(np.linalg.norm(points, axis=-1) - self.radius)

    def outline(self) -> Array:
        return self.radius * _arc(np.pi, 19)


@dataclass(frozen=True, eq=False)
class Shape:
    """A shape is a primitive solid with a pose in the world."""

    kind: ShapeClass
    solid: Solid
    T_world_shape: Array

    def distance(self, points: Array) -> Array:
        local = (points - self.T_world_shape[:3, 3]) @ self.T_world_shape[:3, :3]
        return self.solid.distance(local)

    def surface(self, spacing: float) -> tuple[Array, Array]:
        points, normals = self.solid.surface(spacing)
        return apply(self.T_world_shape, points), normals @ self.T_world_shape[:3, :3].T


def _from_box(beyond: Array) -> Array:
    """Give the distance to a box, from how far a point is beyond each pair of its sides."""
    outside = np.maximum(beyond, 0)
    return np.asarray(np.sqrt((outside * outside).sum(axis=-1)) + beyond.max(axis=-1).clip(max=0))


def _steps(length: float, spacing: float) -> Array:
    """Give the middles of equal steps along a length, as shares of it."""
    count = max(round(length / spacing), 1)
    return (np.arange(count) + 0.5) / count


def _arc(until: float, corners: int = 10) -> Array:
    angles = np.linspace(0, until, corners)
    return np.column_stack([np.sin(angles).clip(0), -np.cos(angles)])
