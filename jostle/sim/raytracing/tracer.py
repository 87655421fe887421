"""Find what rays hit. Vectors are (3, N) arrays, on which NumPy is quickest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.sim.world import BodyPart

_FAR_M = 30.0
_ROW = 1024
"""OpenCV samples a texture at no more than 32,767 points a row, so points go in rows of this."""


@dataclass(frozen=True, eq=False)
class Material:
    texture: Array
    """The texture is (H, W, 3) uint8. One pixel makes a plain colour."""
    gloss: float = 0.0
    """Highlights are this bright, beside a white surface's 1."""
    shininess: float = 30.0
    """This is the exponent of the highlights: the higher, the smaller they are."""
    mirror: float = 0.0
    """The surface shows this share of a mirror's image, when seen head-on."""
    clear: float = 0.0
    """This share of the light passes through, when seen head-on."""
    dropout: float = 0.0
    """A depth camera misses about this share of the surface."""


@dataclass(frozen=True, eq=False)
class Solid:
    part: BodyPart
    T_world_part: Array
    """This affine map may stretch the part too."""
    label: int = 0
    """The solid is of the object with this id, or of the background."""


class Hits(NamedTuple):
    solids: Array
    """Each ray hit the solid of this index, or none if it is -1."""
    distances: Array
    """Distances are in lengths of the rays' directions."""
    points: Array
    normals: Array
    """The normals are unit vectors that face the rays."""
    uv: Array


def dot(a: Array, b: Array) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(dot(vectors, vectors) + np.float32(1e-20))


class Tracer:
    def __init__(self, solids: Sequence[Solid]) -> None:
        self.solids = solids
        meshes = [solid.part.mesh for solid in solids]
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        placed = [
            solid.T_world_part[:3, :3] @ np.asarray(mesh.vertices).T + solid.T_world_part[:3, 3:]
            for solid, mesh in zip(solids, meshes, strict=True)
        ]
        self._vertices = np.concatenate(placed, axis=1).astype(np.float32)
        faces = [np.asarray(mesh.faces) + starts[index] for index, mesh in enumerate(meshes)]
        self._faces = np.concatenate(faces)
        self._owners = np.repeat(np.arange(len(solids)), list(map(len, faces)))
        uv = np.concatenate([solid.part.uv for solid in solids]).T
        values = np.concatenate([self._normals(), uv]).astype(np.float32)
        first, second, third = (values[:, corner] for corner in self._faces.T)
        self._corners = first, second - first, third - first

    def _normals(self) -> Array:
        a, b, c = (self._vertices[:, corner] for corner in self._faces.T)
        normals = unit(np.cross(b - a, c - a, axis=0)).repeat(3, axis=1)
        count = self._vertices.shape[1]
        return unit(np.stack([np.bincount(self._faces.ravel(), row, count) for row in normals]))

    @cached_property
    def _scene(self) -> Any:
        from open3d.t.geometry import RaycastingScene  # Open3D takes a second to import.

        scene = RaycastingScene(nthreads=1)
        scene.add_triangles(np.ascontiguousarray(self._vertices.T), self._faces.astype(np.uint32))
        return scene

    def trace(self, origins: Array, directions: Array) -> Hits:
        found = self._scene.cast_rays(_rays(origins, directions), nthreads=1)
        distances = found["t_hit"].numpy()
        hit = distances < _FAR_M
        faces = (found["primitive_ids"].numpy() * hit).astype(np.intp)
        u, v = np.ascontiguousarray(found["primitive_uvs"].numpy().T)
        first, second, third = (each.take(faces, axis=1) for each in self._corners)
        values = first + u * second + v * third
        normals = unit(values[:3])
        normals *= np.copysign(np.float32(1), -dot(normals, directions))
        distances = np.minimum(distances, _FAR_M)
        solids = np.where(hit, self._owners[faces], -1)
        return Hits(solids, distances, origins + distances * directions, normals, values[3:])

    def blocked(self, origins: Array, directions: Array, reach: float) -> Mask:
        """Say which rays hit something within `reach` lengths of their directions."""
        rays = _rays(origins, directions)
        return self._scene.test_occlusions(rays, tfar=reach, nthreads=1).numpy()


class Atlas:
    """An atlas holds the solids' materials, to be looked up for many hits at once."""

    def __init__(self, materials: Sequence[Material]) -> None:
        """Solid `i` has material `i`. Rays that hit nothing get the last."""
        self._materials = materials
        textures = {id(each.texture): each.texture for each in materials}
        sizes = np.array([texture.shape[:2] for texture in textures.values()])
        self._image = np.zeros((int(sizes[:, 0].sum()), int(sizes[:, 1].max()), 3), np.uint8)
        top, tiles = 0, {}
        for key, texture in textures.items():
            height, width, _ = texture.shape
            self._image[top : top + height, :width] = texture
            tiles[key] = top, height - 1, width - 1
            top += height
        self._tiles = np.array([tiles[id(each.texture)] for each in materials], np.float32).T

    def values(self, name: str, solids: Array) -> Array:
        """Give one field of the materials, for each of these solids."""
        return np.array([getattr(each, name) for each in self._materials], np.float32)[solids]

    def albedo(self, hits: Hits) -> Array:
        """Give the surfaces' colours in linear light, from 0 to 1."""
        top, height, width = self._tiles.take(hits.solids, axis=1)
        u, v = hits.uv - np.floor(hits.uv)
        maps = np.pad([u * width, top + v * height], ((0, 0), (0, _ROW - len(u) % _ROW)))
        columns, rows = maps.reshape(2, -1, _ROW)
        colors = cv2.remap(self._image, columns, rows, cv2.INTER_LINEAR)
        planes = np.array(cv2.split(colors), np.float32).reshape(3, -1)[:, : len(u)]
        return np.square(planes / 255)


def _rays(origins: Array, directions: Array) -> Array:
    rays = np.empty((directions.shape[1], 6), np.float32)
    rays[:, :3], rays[:, 3:] = origins.T, directions.T
    return rays
