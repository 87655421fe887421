"""Bring a camera's colour and depth into one pinhole camera, which stands where colour's does.

`rs.align` will not do. It passes over plain and inverse Brown-Conrady distortion of the colour
lens, and it leaves depth measured along the depth sensor's axis.
"""

from itertools import product
from typing import Any

import cv2
import numpy as np
import pyrealsense2 as rs

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Calibration, Frame

_FOOTPRINT = 0.6
"""A depth pixel reaches this many pixels to each side: over a half, so a slope shows no cracks."""


class Optics:
    def __init__(
        self, color: Any, depth: Any, unit: float, pinhole: Calibration | None = None
    ) -> None:
        """Take two video profiles. The pinhole has colour's intrinsics, unless it is given."""
        lens, depth_lens = color.intrinsics, depth.intrinsics
        for each in lens, depth_lens:
            sane = all(0.1 < focal / each.width < 20 for focal in (each.fx, each.fy))
            if not (sane and 0 < each.ppx < each.width and 0 < each.ppy < each.height):
                raise InputError(f"the camera's intrinsics make no sense: {each}")
        if not 1e-6 <= unit <= 0.1:
            raise InputError(f"the camera's depth unit makes no sense: {unit:g} m")
        self.pinhole = pinhole or Calibration(lens.fx, lens.fy, lens.ppx, lens.ppy, unit)
        self._shape, self._depth_focal = (lens.height, lens.width), depth_lens.fx
        rotation, self._offset = _pose(color, depth)
        self._rays = (unit * _rays(depth_lens) @ rotation.T).astype(np.float32)
        self._sources = _sources(lens, self.pinhole)
        within = (self._sources >= -0.5) & (self._sources <= (lens.width - 0.5, lens.height - 0.5))
        self._seen = within[..., 0] & within[..., 1]

    def frame(self, color: Array, units: Array, time: float | None, shrink: int = 1) -> Frame:
        """Make a frame of raw images, `shrink` times smaller."""
        color = cv2.remap(color, self._sources, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        rows, columns = (side // shrink for side in self._shape)
        color = color[: rows * shrink, : columns * shrink]
        color = cv2.resize(color, (columns, rows), interpolation=cv2.INTER_AREA)
        return Frame(color, self.depth(units, shrink), self._camera(shrink), time)

    def depth(self, units: Array, shrink: int = 1) -> Array:
        """Register depth to colour. The nearest reading wins each pixel, so none is blended."""
        camera = self._camera(shrink)
        rows, columns = (side // shrink for side in self._shape)
        step = max(round(self._depth_focal / camera.fx), 1) if shrink > 1 else 1
        thinned = np.s_[step // 2 :: step, step // 2 :: step]
        units = units[thinned]
        x, y, z = (units * self._rays[thinned][..., axis] + self._offset[axis] for axis in range(3))
        read = (units > 0) & (z > 0)
        x, y, z = x[read], y[read], z[read]
        reach = max(_FOOTPRINT * step * camera.fx / self._depth_focal, 0.5)
        covered = (
            _covered(y / z * camera.fy + camera.cy, reach, rows),
            _covered(x / z * camera.fx + camera.cx, reach, columns),
        )
        nearest = np.full((rows + 1, columns + 1), np.inf, np.float32)
        for row, column in product(*covered):
            np.minimum.at(nearest.ravel(), row * (columns + 1) + column, z)
        seen = self._seen[::shrink, ::shrink][:rows, :columns]
        depth = np.where(seen, nearest[:rows, :columns], 0)
        return camera.depth_from_units(camera.depth_to_units(depth))

    def _camera(self, shrink: int) -> Calibration:
        return self.pinhole if shrink == 1 else self.pinhole.scaled(1 / shrink, 1 / shrink)


def _pose(color: Any, depth: Any) -> tuple[Array, Array]:
    """Return the rotation and offset from depth to colour. Aligned depth may state none."""
    try:
        pose = depth.get_extrinsics_to(color)
    except RuntimeError:
        if str(color.intrinsics) != str(depth.intrinsics):
            raise InputError("the camera does not say where its two sensors are") from None
        return np.eye(3), np.zeros(3, np.float32)
    return np.reshape(pose.rotation, (3, 3), order="F"), np.array(pose.translation, np.float32)


def _covered(centres: Array, reach: float, size: int) -> list[Array]:
    """Return the whole coordinates within reach of each centre, padded with `size`."""
    first = np.ceil(np.clip(centres - reach, -size, size)).astype(np.int32)
    last = np.minimum(centres + reach, size)
    steps = (first + step for step in range(int(2 * reach) + 1))
    return [np.where((each >= 0) & (each <= last), each, size) for each in steps]


def _is_pinhole(lens: Any) -> bool:
    """Return whether a lens is ideal. Fisheye models bend rays even with zero coefficients."""
    model = lens.model.name
    return model == "none" or (model.endswith("brown_conrady") and not any(lens.coeffs))


def _pinhole_rays(fx: float, fy: float, cx: float, cy: float, lens: Any) -> Array:
    v, u = np.indices((lens.height, lens.width))
    return np.dstack([(u - cx) / fx, (v - cy) / fy, np.ones(u.shape)])


def _rays(lens: Any) -> Array:
    """Return each pixel's point at depth 1."""
    if _is_pinhole(lens):
        return _pinhole_rays(lens.fx, lens.fy, lens.ppx, lens.ppy, lens)
    if lens.model.name == "modified_brown_conrady":
        # The two project alike, but the SDK deprojects only this one.
        lens.model = rs.distortion.inverse_brown_conrady
    pixels = product(range(lens.height), range(lens.width))
    rays = [rs.rs2_deproject_pixel_to_point(lens, (u, v), 1) for v, u in pixels]
    return np.reshape(rays, (lens.height, lens.width, 3))


def _sources(lens: Any, pinhole: Calibration) -> Array:
    """Return where the lens shows each pixel of the pinhole. OpenCV lacks some SDK models."""
    rays = _pinhole_rays(pinhole.fx, pinhole.fy, pinhole.cx, pinhole.cy, lens)
    if _is_pinhole(lens):
        return Calibration(lens.fx, lens.fy, lens.ppx, lens.ppy).project(rays).astype(np.float32)
    project = rs.rs2_project_point_to_pixel
    return np.array([[project(lens, ray) for ray in row.tolist()] for row in rays], np.float32)
