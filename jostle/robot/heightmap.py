"""What the camera shows to be in the way, as a height over each spot of the table."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import cv2
import numpy as np
from scipy import ndimage

from jostle.core.arrays import Array, Mask
from jostle.core.box import Box
from jostle.core.errors import MotionError
from jostle.core.frame import Frame
from jostle.robot.hand import Spheres
from jostle.robot.settings import RobotSettings
from jostle.robot.unknown_space import in_view, shadows, silhouette, unknown_points
from jostle.vision.masks import at_border, connected, dilate
from jostle.vision.points import resize_exact, world_points
from jostle.vision.visibility import SPECK_PX, unread, without_specks

_CELL = 0.004
_REACH = 1.05
"""No part of the arm gets more metres from its base than this, along x or y."""
_DEPTH_NOISE = 0.008
_LEVEL = 0.01
_CAMERA_REACH = 0.06
_SPECK_M = 0.03
_TALLEST_UNSEEN = 0.6
"""A thing with no depth may be this many metres tall, even in a workspace that is lower."""
_AROUND = 0.12
"""Unseen space counts up to this many metres beyond the workspace."""


def around_camera(position: Array, doubt: float = 0.0) -> Box:
    reach = _CAMERA_REACH + doubt
    return Box(low=tuple(position - reach), high=tuple(position + reach))


@dataclass(frozen=True)
class ClearTable:
    """These `Surroundings` assume that nothing stands on the table."""

    keep_out: tuple[Box, ...]

    def vertical_clearance(
        self, spheres: Spheres, clearance: float, touching: bool = False
    ) -> Array:
        return spheres.bottoms - clearance

    def clearance_over_unknown(self, spheres: Spheres, clearance: float) -> Array:
        return np.full(spheres.bottoms.shape, np.inf)


def _specks(depth: Array) -> Mask:
    """Return lone readings well in front of their neighbours. Many together are something shiny."""
    around = cv2.morphologyEx(np.where(depth > 0, depth, 100), cv2.MORPH_CLOSE, np.ones((3, 3)))
    thin = (depth > 0) & (depth < around - _SPECK_M)
    company = cv2.boxFilter(thin.astype(np.float32), -1, (21, 21), normalize=False)
    return thin & (company < 6.5)


class Heightmap:
    """A heightmap takes as solid the table, all under a seen point, and what cannot be seen into.

    Hidden space counts in and around the workspace, up to the height of the tallest thing there.
    Unknown space, where a thing that gives no depth could stand, has a height of its own, and not
    even the fingers may enter it. The camera itself is a keep-out box.
    """

    def __init__(
        self,
        frame: Frame,
        joints: Array | None,
        opening: float,
        robot: RobotSettings,
        load: Mask | None = None,
        table_holes: Mask | None = None,
        cropped: bool = False,
    ) -> None:
        """`joints`, `opening` and the pixels of its `load` are the robot's, if there is one.

        `table_holes` are the pixels where the bare table has no depth either. In a `cropped`
        frame, a hole that leads out of the image is where the depth ends, and not a thing.
        """
        if (pose := frame.calibration.T_world_camera) is None:
            raise MotionError("the camera's pose is unknown, so no motion can be checked")
        self.keep_out = (*robot.keep_out, around_camera(pose[:3, 3]))
        points, seen, workspace = world_points(frame), frame.depth > 0, robot.workspace
        if np.count_nonzero(seen & workspace.contains(points, _DEPTH_NOISE)) < 0.02 * seen.size:
            raise MotionError("the camera gives next to no depth in the workspace")
        raised = seen & (points[..., 2] > _DEPTH_NOISE)
        self.known: Mask = np.zeros_like(raised) if load is None else load.copy()
        """These pixels show the robot, what it holds, and what stands in a keep-out box."""
        if joints is not None:
            self.known[raised] |= robot.body.covers(points[raised], joints, opening)
        for box in robot.keep_out:  # Or all that is under a boom would be solid.
            self.known[raised & box.contains(points)] = True
        all_raised, raised = raised, np.logical_and(raised, ~self.known)
        specks = _specks(frame.depth)
        solid = points[raised & ~specks]
        self.top = float(solid[workspace.contains(solid, 0.1), 2].max(initial=0.0))
        """This is the height of the tallest thing that is seen in or near the workspace."""
        # A speck may be of something thin, but one above all else would bar every way.
        points = points[raised & (~specks | (points[..., 2] < self.top + _SPECK_M))]
        points = points[(np.abs(points[:, :2]) < _REACH).all(axis=1)]
        self._heights = np.zeros((round(2 * _REACH / _CELL) + 1,) * 2, np.float32)
        np.maximum.at(self._heights, self._cells(points), points[:, 2])

        missing, shaded = unread(frame, None if cropped else workspace), shadows(frame, all_raised)
        glare = np.zeros_like(missing)
        if table_holes is not None:
            glare = dilate(resize_exact(table_holes, missing.shape), SPECK_PX) & missing & ~shaded
        self._add_hidden(frame, workspace, glare)
        unexplained = missing & ~shaded & ~glare & in_view(missing.shape)
        if joints is not None:  # Its black parts give no depth.
            unexplained &= ~silhouette(robot.body.outline(joints, opening), frame)
        if cropped:
            parts = connected(missing)
            unexplained &= ~np.isin(parts, at_border(parts, 1))
        frame = replace(frame, depth=np.where(missing, 0, frame.depth))
        ceiling = max(workspace.high[2], _TALLEST_UNSEEN)
        tops = unknown_points(frame, unexplained, all_raised, _spots(workspace), ceiling)
        tops = tops[(np.abs(tops[:, :2]) < _REACH).all(axis=1)]
        self._unknown = np.zeros_like(self._heights)
        np.maximum.at(self._unknown, self._cells(tops), tops[:, 2].astype(np.float32))
        self._heights = np.maximum(self._heights, self._unknown)
        self.has_unknown = len(tops) > 0
        self._lowest_centres = cache(partial(_inflate, self._heights))
        self._lowest_over_unknown = cache(partial(_inflate, self._unknown))
        self._unknown_within = lru_cache(8)(partial(_greatest_within, self._unknown))

    def vertical_clearance(
        self, spheres: Spheres, clearance: float, touching: bool = False
    ) -> Array:
        """Return how far each sphere could sink, (..., S); negative if it is too close already.

        If `touching`, only the table and unknown space are in the fingers' way.
        """
        spare = spheres.bottoms - clearance
        feeling = spheres.fingers & touching
        groups = (~feeling, self._lowest_centres), (feeling, self._lowest_over_unknown)
        for checked, lowest in groups[: 1 + self.has_unknown]:
            for radius in np.unique(spheres.radii[checked]):
                alike = checked & (spheres.radii == radius)
                centres = spheres.centres[..., alike, :]
                floor = lowest(float(radius) + clearance)[self._cells(centres)]
                spare[..., alike] = centres[..., 2] - floor
        return spare

    def clearance_over_unknown(self, spheres: Spheres, clearance: float) -> Array:
        """Return how far each sphere could sink over unknown space; infinite elsewhere."""
        spare = np.full(spheres.bottoms.shape, np.inf)
        for index, radius in enumerate(spheres.radii if self.has_unknown else ()):
            under = self.unknown_near(spheres.centres[..., index, :], radius + clearance)
            over = spheres.bottoms[..., index] - clearance - under
            spare[..., index] = np.where(under > 0, over, np.inf)
        return spare

    def unknown_near(self, spots: Array, reach: float) -> Array:
        """Return the greatest height of unknown space within `reach` of each of (..., 2) spots."""
        if not self.has_unknown:
            return np.zeros(spots.shape[:-1])
        return self._unknown_within(round(reach / _CELL))[self._cells(spots)]

    def heights_at(self, spots: Array) -> Array:
        return self._heights[self._cells(spots)]

    def tallest_near(self, spot: Array, reach: float) -> float:
        """Return the greatest height within `reach` of a spot, along x and y."""
        rows, columns = self._cells(np.stack([spot[:2] - reach, spot[:2] + reach]))
        return float(self._heights[rows[0] : rows[1] + 1, columns[0] : columns[1] + 1].max())

    def _cells(self, points: Array) -> tuple[Array, Array]:
        cells = np.rint((points[..., :2] + _REACH) / _CELL).astype(int)
        cells = cells.clip(0, len(self._heights) - 1)
        return cells[..., 0], cells[..., 1]

    def _add_hidden(self, frame: Frame, workspace: Box, glare: Mask) -> None:
        depth, spots = np.where(glare, np.inf, without_specks(frame.depth)), _spots(workspace)
        camera, (rows, columns) = frame.calibration, depth.shape
        cx, cy = camera.cx + 1.5, camera.cy + 1.5  # For the padding below, and to round.
        lens = np.array([[camera.fx, 0, cx], [0, camera.fy, cy], [0, 0, 1]])
        projection = (lens @ camera.T_camera_world[:3]).astype(np.float32)
        on_table = projection[:, :2] @ spots.T.astype(np.float32) + projection[:, 3:]
        depth = np.pad(depth, 1, constant_values=np.inf)  # Out of view, nothing is hidden.
        hidden_height = np.zeros(len(spots), np.float32)
        for height in np.arange(_LEVEL, self.top + _LEVEL / 2, _LEVEL, dtype=np.float32):
            u, v, z = on_table + height * projection[:, 2:3]
            row, column = (v / z).clip(0, rows + 1), (u / z).clip(0, columns + 1)
            surface = depth.take(row.astype(np.int32) * (columns + 2) + column.astype(np.int32))
            hidden_height[surface < z] = height
        np.maximum.at(self._heights, self._cells(spots), hidden_height)


def _spots(workspace: Box) -> Array:
    """Return the (N, 2) centres of the cells in and around the workspace."""
    low, high = np.array([workspace.low, workspace.high])[:, :2] + [[-_AROUND], [_AROUND]]
    xs, ys = (np.arange(start, end, _CELL) for start, end in zip(low, high, strict=True))
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


def _greatest_within(heights: Array, cells: int) -> Array:
    return ndimage.maximum_filter(heights, 2 * cells + 1)


def _inflate(heights: Array, radius: float) -> Array:
    """Return the lowest that the centre of a sphere of this radius may be, over each cell."""
    reach = int(radius / _CELL + 0.5)
    if radius > 0.05:  # The arm keeps well above the pile, so its spheres may be cubes.
        return _greatest_within(heights, reach) + radius
    offsets = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) * _CELL
    offsets = np.maximum(offsets - _CELL / 2, 0)
    dome = np.sqrt(np.maximum(radius**2 - offsets**2, 0))
    result = np.full_like(heights, radius)
    for box in ndimage.find_objects((heights > 0).astype(np.uint8)):
        near = tuple(slice(max(side.start - reach, 0), side.stop + reach) for side in box)
        result[near] = ndimage.grey_dilation(
            heights[near], footprint=offsets < radius, structure=dome
        )
    return result
