"""Simple solids with texture coordinates, centred on the origin unless said otherwise."""

from dataclasses import replace

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.sim.world import BodyPart

QUARTER = np.pi / 2
ALONG_X, ALONG_Y = (0, QUARTER, 0), (QUARTER, 0, 0)
"""These Euler angles lay a solid's z along x, and along y."""
type Materials = list[list[BodyPart]]
"""These are an object's parts, grouped by what they are made of. The main material comes first."""


def box(size: ArrayLike, repeat: float = 1.0) -> BodyPart:
    """Make a cuboid that shows the texture `repeat` times along each edge of each face."""
    mesh = trimesh.creation.box(size)
    mesh.unmerge_vertices()
    unit = mesh.vertices / np.asarray(size) + 0.5
    facing = np.repeat(np.abs(mesh.face_normals).argmax(axis=1), 3)
    uv = np.take_along_axis(unit, np.array([[1, 2], [0, 2], [0, 1]])[facing], axis=1)
    return BodyPart(mesh, uv * repeat * 0.999)


def panelled(cuboid: BodyPart) -> BodyPart:
    """Give each face of a cuboid its own panel of a texture with two rows of three."""
    normals = np.repeat(cuboid.mesh.face_normals, 3, axis=0)
    panel = np.column_stack([np.abs(normals).argmax(axis=1), normals.sum(axis=1) > 0])
    return replace(cuboid, uv=(cuboid.uv + panel) / (3, 2))


def revolved(
    profile: ArrayLike, squareness: float = 2.0, flatten: float = 1.0, sides: int = 20
) -> BodyPart:
    """Make a solid by turning a (radius, z) outline, listed from the bottom, about z.

    The cross-section is the superellipse of exponent `squareness`, scaled by `flatten` along y.
    Repeat a point of the outline to make a sharp edge there.
    """
    outline = np.asarray(profile, float)
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    cos, sin = np.cos(angles), np.sin(angles)
    reach = (np.abs(cos) ** squareness + np.abs(sin) ** squareness) ** (-1 / squareness)
    radius, z = outline[:, :1], outline[:, 1:]
    x, y = radius * reach * cos, radius * reach * sin * flatten
    return _sheet(np.stack([x, y, z + 0 * cos], axis=-1))


def cylinder(radius: float, height: float, top_radius: float | None = None) -> BodyPart:
    top = radius if top_radius is None else top_radius
    low, high = -height / 2, height / 2
    return revolved([(0, low), (radius, low), (radius, low), (top, high), (top, high), (0, high)])


def rounded(size: ArrayLike, squareness: float = 2.0) -> BodyPart:
    """Make an ellipsoid of these diameters, which tends to a pillow as `squareness` grows."""
    x, y, z = np.asarray(size) / 2
    angles = np.linspace(-np.pi / 2, np.pi / 2, 11)
    cos, sin = np.abs(np.cos(angles)), np.sin(angles)
    reach = (cos**squareness + np.abs(sin) ** squareness) ** (-1 / squareness)
    return revolved(np.column_stack([x * reach * cos, z * reach * sin]), squareness, y / x)


def vessel(bottom_radius: float, top_radius: float, height: float, bulge: float = 1.0) -> BodyPart:
    """Make a thin-walled open container. Below 1, `bulge` curves its wall outwards."""
    rise = np.array([0, 0.15, 0.4, 0.7, 1])
    radii = bottom_radius + (top_radius - bottom_radius) * rise**bulge
    outer = np.column_stack([radii, (rise - 0.5) * height])
    inner = np.column_stack([radii - 0.004, np.maximum(outer[:, 1], 0.005 - height / 2)])[::-1]
    return revolved(
        np.vstack([(0, outer[0, 1]), outer[0], outer, inner, inner[-1], (0, inner[-1, 1])])
    )


def hollow(part: BodyPart) -> list[BodyPart]:
    """Split a vessel into a floor and six staves, so that convex hulls leave its inside free."""
    x, y, z = part.mesh.triangles_center.T
    stave = (np.arctan2(y, x) + np.pi) // (np.pi / 3)
    stave[z < part.mesh.bounds[0, 2] + 0.0051] = -1
    pieces = []
    for index in np.unique(stave):
        used, faces = np.unique(part.mesh.faces[stave == index], return_inverse=True)
        normals = part.mesh.vertex_normals[used]
        vertices, faces = part.mesh.vertices[used], faces.reshape(-1, 3)
        mesh = trimesh.Trimesh(vertices, faces, vertex_normals=normals, process=False)
        pieces.append(replace(part, mesh=mesh, uv=part.uv[used]))
    return pieces


def arc(radius: float, thickness: float, start: float, end: float, joints: int = 9) -> BodyPart:
    """Make a round bar, bent along a circle about z from one angle to another, with closed ends."""
    along = np.concatenate([[start], np.linspace(start, end, joints), [end]])[:, None]
    girth = np.array([0, *[thickness / 2] * joints, 0])[:, None]
    around = np.linspace(2 * np.pi, 0, 11)
    out = radius + girth * np.cos(around)
    return _sheet(np.stack([out * np.cos(along), out * np.sin(along), girth * np.sin(around)], -1))


def tube(path: ArrayLike, widths: ArrayLike, heights: ArrayLike | None = None) -> BodyPart:
    """Make a bar with closed ends through (N, 3) points, with an oval section at each.

    Widths are level and heights lie across them, so the path must nowhere be upright.
    """
    points = np.asarray(path, float)
    along = np.gradient(points, axis=0)
    side = np.cross((0, 0, 1), along)
    up = np.cross(along, side)
    around = np.linspace(0, 2 * np.pi, 9)[:, None]
    rings = points[:, None].repeat(len(around), axis=1)
    heights = widths if heights is None else heights
    for axis, sizes, wave in ((side, widths, np.cos(around)), (up, heights, np.sin(around))):
        radii = np.asarray(sizes) / 2 / np.linalg.norm(axis, axis=1)
        rings += (axis * radii[:, None])[:, None] * wave
    ends = points[[0, -1], None].repeat(len(around), axis=1)
    return _sheet(np.concatenate([ends[:1], rings, ends[1:]]))


def moved(
    part: BodyPart, position: ArrayLike = (0, 0, 0), euler: ArrayLike = (0, 0, 0)
) -> BodyPart:
    """Return the part, turned about the fixed x, y and z axes and then shifted."""
    T = transform(Rotation.from_euler("xyz", euler).as_matrix(), position)
    return replace(part, mesh=part.mesh.copy().apply_transform(T))


def _sheet(grid: Array) -> BodyPart:
    """Make the surface through a (rows, columns, 3) grid of vertices."""
    rows, columns = grid.shape[:2]
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    faces = np.concatenate([np.stack([a, b, c], -1), np.stack([a, c, d], -1)]).reshape(-1, 3)
    mesh = trimesh.Trimesh(grid.reshape(-1, 3), faces, process=False)
    mesh.update_faces(mesh.area_faces > 1e-12)
    travelled = np.linalg.norm(np.diff(grid[:, 0], axis=0, prepend=grid[:1, 0]), axis=1).cumsum()
    u, v = np.meshgrid(np.linspace(0, 1, columns), travelled / travelled[-1])
    return BodyPart(mesh, np.stack([u, v], -1).reshape(-1, 2) * 0.999)
