"""Find the table in a frame: its plane, and how far it extends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.core.transforms import apply, transform
from jostle.vision.points import (
    camera_points,
    move_image,
    pixel_rays,
    resize_frame,
    surface_normals,
)

_GRID_PIXELS = 160 * 120
_PARALLEL = np.cos(np.radians(12))
# A level surface this far above another is furniture on a floor; any closer, a thing on a table.
_TABLE_ABOVE_FLOOR = 0.25
_SMALLEST_TABLE_M2 = 0.1
TALLEST_PILE = 0.5


@dataclass(frozen=True, eq=False)
class Table:
    T_table_camera: Array
    """z is height above the table, x is the image's right, and the origin is under the objects."""
    outline: Array
    """This (N, 2) float32 polygon is the convex hull of the visible top, in the table frame."""

    def points(self, frame: Frame) -> Array:
        """Give the frame's (H, W, 3) points in the table frame; meaningless where depth is 0."""
        return move_image(self.T_table_camera, camera_points(frame))

    def heights(self, frame: Frame) -> Array:
        """Give each pixel's (H, W) height above the table, at less cost than `points`."""
        camera, (x, y, z, height) = frame.calibration, self.T_table_camera[2].tolist()
        rows, columns = (np.arange(side, dtype=np.float32) for side in frame.depth.shape)
        across = x * (columns - camera.cx) / camera.fx
        down = y * (rows - camera.cy) / camera.fy + z
        return height + (across + down[:, None]) * frame.depth

    def depth(self, frame: Frame) -> Array:
        """Give the (H, W) depth that the bare table's plane would have, at most 10 m."""
        rays = pixel_rays(frame.calibration, frame.depth.shape)
        return plane_depth(rays, self.T_table_camera, float(self.T_table_camera[2, 3]) / 10)

    def over(self, frame: Frame, points: Array) -> Mask:
        """Mask the pixels that show something above the table top: not the floor, a wall or a
        chair.

        `points` are the frame's, from `Table.points`.
        """
        edges = np.roll(self.outline, -1, axis=0) - self.outline
        outward = np.column_stack([edges[:, 1], -edges[:, 0]])
        outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
        chosen = (frame.depth > 0) & (points[..., 2] > -0.02) & (points[..., 2] < TALLEST_PILE)
        feet = points[chosen] * np.array([1, 1, 0], np.float32)
        beyond = np.full(len(feet), -np.inf, np.float32)
        for normal, corner in zip(outward, self.outline, strict=True):
            np.maximum(beyond, feet[:, :2] @ normal - corner @ normal, out=beyond)
        # Where the view ends before the table does, the outline says little.
        doubtful = np.flatnonzero((beyond > -0.005) & (beyond < 0.15))
        T_camera_table = np.linalg.inv(self.T_table_camera)
        pixels = frame.calibration.project(apply(T_camera_table, feet[doubtful]))
        size = np.array(frame.depth.shape[::-1])
        unseen = ((pixels < 0.03 * size) | (pixels > 0.97 * size)).any(axis=1)
        inside = beyond <= -0.005
        inside[doubtful[unseen]] = True
        chosen[chosen] = inside
        return chosen


@dataclass(frozen=True, eq=False)
class _Plane:
    normal: Array
    """The normal points to the camera's side."""
    distance: float
    """The camera is this far above the plane."""
    pixels: Mask
    score: float


def plane_depth(rays: Array, T_table_camera: Array, min_descent: float) -> Array:
    """Give the depth at which (H, W, 3) rays meet the table, if each falls by at least so much."""
    descent = cv2.transform(rays, -T_table_camera[2:3, :3])
    return float(T_table_camera[2, 3]) / np.maximum(descent, min_descent)


def table_frame(normal: Array, origin: Array) -> Array:
    """Make `T_table_camera` from a plane's normal and a point on it, both in the camera frame."""
    right = np.array([1.0, 0.0, 0.0]) if abs(normal[0]) < 0.9 else np.array([0.0, 0.0, 1.0])
    right -= normal * (right @ normal)
    right /= np.linalg.norm(right)
    rotation = np.stack([right, np.cross(normal, right), normal])
    return transform(rotation, -rotation @ origin)


@dataclass(frozen=True, eq=False)
class _FrameWithTable(Frame):
    table: Callable[[], Table | None] = field(kw_only=True)


def with_table(frame: Frame) -> Frame:
    """Make the frame remember its table, so that `find_table` fits it at most once.

    Copies made by `replace` share the fit. That suits a resized, cropped or denoised frame, since
    a `Table` is in the camera's frame. An image of another scene needs a new `Frame`.
    """
    if isinstance(frame, _FrameWithTable):
        return frame
    table = cache(partial(_fit_table, frame))
    return _FrameWithTable(frame.color, frame.depth, frame.calibration, frame.time, table=table)


def find_table(frame: Frame) -> Table | None:
    """Find the surface that the objects stand on, or None if the depth shows no plane."""
    return frame.table() if isinstance(frame, _FrameWithTable) else _fit_table(frame)


def _on_grid(frame: Frame) -> Frame:
    return resize_frame(frame, min(1.0, (_GRID_PIXELS / frame.depth.size) ** 0.5))


def _fit_table(frame: Frame) -> Table | None:
    small = _on_grid(frame)
    points = camera_points(small)
    planes = _largest_planes(small, points)
    if not planes:
        return None
    plane = _support(planes, points)
    top = _main_regions(plane.pixels)
    heights = _above(points, plane.normal, -plane.distance * plane.normal)
    origin = np.median(points[top][::4], axis=0)
    # The hull of the rim is the hull of the whole.
    rim = points[top & ~(cv2.erode(top.astype(np.uint8), np.ones((3, 3)), borderValue=0) > 0)]
    table = _table(plane, origin, rim)
    raised = table.over(small, table.points(small)) & (heights > 0.015)
    if raised.sum() < 10:
        return table
    return _table(plane, np.median(points[raised], axis=0), rim)


def missing_support(frame: Frame, table: Table | None) -> str | None:
    """Say why the frame's table is not what the things in view stand on, or None if it is.

    In a full tote the largest plane is a wall, and most of the middle of the view rises beside it.
    """
    if not frame.depth.any():
        return "there is no depth"
    if table is None:
        return "the depth shows no table"
    small = _on_grid(frame)
    points = table.points(small)
    middle = tuple(slice(side // 4, side - side // 4) for side in small.depth.shape)
    beside = (~table.over(small, points) & (points[..., 2] > 0))[middle][small.depth[middle] > 0]
    if 2 * beside.sum() <= len(beside) or "support" in frame.calibration.skip_checks:
        return None
    return (
        "the depth shows no table under the things in view, as in a full tote; "
        "let the camera see more of the surface that they stand on"
    )


def _table(plane: _Plane, centre: Array, top: Array) -> Table:
    origin = centre - plane.normal * (centre @ plane.normal + plane.distance)
    T_table_camera = table_frame(plane.normal, origin)
    hull = cv2.convexHull(cv2.transform(top[:, None], T_table_camera[:2]))
    return Table(T_table_camera, cv2.approxPolyDP(hull, 0.004, closed=True)[:, 0])


def _largest_planes(frame: Frame, points: Array) -> list[_Plane]:
    """Fit up to four planes by RANSAC. Near, central pixels count most: the camera faces them."""
    height, width = frame.depth.shape
    rows, columns = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    weights = np.exp(-(rows**2 + columns**2)) / np.maximum(frame.depth, 1.0)
    tolerance = 0.003 + 0.004 * frame.depth**2
    normals = surface_normals(cv2.blur(points, (5, 5)))
    free = frame.depth > 0
    rng = np.random.default_rng(0)
    planes = []
    flat, precision = points.reshape(-1, 3), (weights / tolerance**2).astype(np.float32).ravel()
    for _ in range(4):
        if np.count_nonzero(free) < 0.02 * free.size:
            break
        picks = rng.choice(np.flatnonzero(free), 1500, p=weights[free] / weights[free].sum())
        sample, guesses = flat[picks], normals.reshape(-1, 3)[picks[:150]]
        offsets = (sample[:150] * guesses).sum(axis=1)
        along = cv2.gemm(guesses, sample, 1, np.empty(0), 0, flags=cv2.GEMM_2_T)
        gaps = np.abs(along - offsets[:, None])
        votes = np.count_nonzero(gaps < tolerance.ravel()[picks], axis=1)
        best = np.argmax(votes * (np.linalg.norm(guesses, axis=1) > 0.5))
        normal, centre = guesses[best], sample[best]
        for _ in range(4):
            pixels = free & (np.abs(_above(points, normal, centre)) < tolerance)
            if len(index := np.flatnonzero(pixels)) < 3:
                break
            normal, centre = _fitted(flat.take(index, axis=0), precision[index])
        normal = normal if normal @ centre < 0 else -normal
        # Opening drops the thin lines where the plane, extended, cuts through other things.
        solid = cv2.morphologyEx(pixels.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))) > 0
        if solid.sum() >= 0.01 * solid.size:
            score = float(weights[solid].sum()) * _levelness(normal, frame)
            planes.append(_Plane(normal, float(-normal @ centre), solid, score))
        free &= np.abs(_above(points, normal, centre)) > 2 * tolerance
    return planes


def _above(points: Array, normal: Array, centre: Array) -> Array:
    """Give heights above a plane, without numpy's BLAS, whose threads spin on PyTorch's cores."""
    return cv2.transform(points, np.r_[normal, -normal @ centre][None])


def _fitted(points: Array, weights: Array) -> tuple[Array, Array]:
    """Fit a plane to (N, 3) weighted points, and give its normal and their mean."""
    rows = np.ascontiguousarray(points.T)
    centre = (rows * weights).sum(axis=1, dtype=np.float64) / weights.sum(dtype=np.float64)
    scaled = (rows - centre[:, None]) * np.sqrt(weights)
    return np.linalg.eigh(np.einsum("in,jn->ij", scaled, scaled))[1][:, 0], centre


def _levelness(normal: Array, frame: Frame) -> float:
    """Say how much a plane with this normal is like a table and not a wall, from 0 to 1."""
    T_world_camera = frame.calibration.T_world_camera
    if T_world_camera is not None:
        return 1.0 if T_world_camera[2, :3] @ normal > _PARALLEL else 0.05
    # To a camera that looks down, a wall's normal points down the image or to its side.
    return 1.0 if normal[1] < 0.25 and abs(normal[0]) < 0.7 else 0.2


def _support(planes: list[_Plane], points: Array) -> _Plane:
    """Choose the best plane, unless it is the floor under the table or a lid on it."""
    best = max(planes, key=lambda plane: plane.score)
    for other in sorted(planes, key=lambda plane: -plane.score):
        if other is best or other.normal @ best.normal < _PARALLEL:
            continue
        rise = float(np.median(points[other.pixels] @ best.normal)) + best.distance
        if rise > _TABLE_ABOVE_FLOOR and other.score > 0.1 * best.score:
            top = points[_main_regions(other.pixels)]
            if cv2.contourArea(_table(other, top[0], top).outline) > _SMALLEST_TABLE_M2:
                return other
        if -_TABLE_ABOVE_FLOOR < rise < -0.015 and other.score > 0.25 * best.score:
            return other
    return best


def _main_regions(pixels: Mask) -> Mask:
    """Drop the small regions of other furniture that happen to be as high as the table."""
    _, regions, stats, _ = cv2.connectedComponentsWithStats(pixels.astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.isin(regions, 1 + np.flatnonzero(areas >= 0.08 * areas.max()))
