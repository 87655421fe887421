"""A frame made ready for comparison with its neighbours, and the test of a motion against it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Calibration, Frame
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.rigid_motion import Cloud
from jostle.tracking.superpixels import oversegment, sample
from jostle.vision.points import resize_frame
from jostle.vision.table import Table, find_table, table_frame

_SQUARE = np.ones((3, 3), np.uint8)
_SD_PER_SECOND_DIFFERENCE = 1 / (0.6745 * 6**0.5)
"""This takes the median size of a second difference to the standard deviation of white noise."""


class Misfit(NamedTuple):
    """Each array says, from 0 to 1, how far moved points are from being seen where they land."""

    hue: Array
    """The colour differs by more than light can explain."""
    brightness: Array
    in_front: Array
    """The camera sees through the point."""
    behind: Array
    """The point is behind something, or out of view."""
    pixels: Array
    """The points land on these flat indices, or on -1 if out of view."""

    @property
    def cost(self) -> Array:
        wrong = np.maximum(self.hue, self.in_front)
        return wrong + self.behind * (PARAMETERS.hidden_cost - wrong)


@dataclass(frozen=True, eq=False)
class View:
    frame: Frame
    table: Table
    detections: LabelImage
    superpixels: LabelImage
    samples: Array
    """Each superpixel is measured at these (P, samples) flat indices. The first is its seed."""
    areas: Array
    depth: Array
    """This depth has no holes."""
    color: Array
    """This colour is smoothed."""
    contrast: Array
    """The colour changes by this many levels around each pixel."""
    depth_noise: float
    """Depth has this standard deviation at 1 m. It grows with the square of the distance."""
    color_noise: float
    """This is the frame's usual contrast, in levels, plus the least tolerance."""
    depth_range: tuple[Array, Array]
    """These are the least and the greatest depth around each pixel."""

    @classmethod
    def of(cls, frame: Frame, table: Table, detections: LabelImage) -> Self:
        color = cv2.GaussianBlur(frame.color, (3, 3), 0)
        red, green, blue = cv2.split(cv2.morphologyEx(color, cv2.MORPH_GRADIENT, _SQUARE))
        contrast = np.maximum(np.maximum(red, green), blue)
        image, seeds = oversegment(color, contrast, detections)
        samples, areas = sample(image, seeds)
        depth = _without_holes(frame, table, image, samples, detections.ravel()[seeds])
        color_noise = PARAMETERS.min_color_tolerance_levels + np.median(contrast.take(samples))
        noises = depth_noise(frame.depth), float(color_noise)
        images = depth, color, contrast
        bounds = cv2.erode(depth, _SQUARE), cv2.dilate(depth, _SQUARE)
        return cls(frame, table, detections, image, samples, areas, *images, *noises, bounds)

    @cached_property
    def cloud(self) -> Cloud:
        """This holds the (P, samples) samples."""
        pixels = self.samples
        return Cloud(self.points(pixels), self.colors(pixels), self.measured(pixels))

    def points(self, pixels: Array) -> Array:
        """Give the (..., 3) points, in the camera's frame, that these flat indices show."""
        camera, depth = self.frame.calibration, self.depth.take(pixels)
        rows, columns = np.divmod(pixels, self.depth.shape[1])
        x, y = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
        return np.stack([x * depth, y * depth, depth], axis=-1, dtype=np.float32)

    def colors(self, pixels: Array) -> Array:
        return self.color.reshape(-1, 3).take(pixels, axis=0).astype(np.float32)

    def measured(self, pixels: Array) -> Mask:
        """Say which of these flat indices have a depth reading."""
        return self.frame.depth.take(pixels) > 0

    def test(self, points: Array, cloud: Cloud) -> Misfit:
        """Say how far a cloud that went to these (..., 3) points is from being seen here.

        Depth is compared only where it was measured, and has a reading here too.
        """
        pixels = locate(points, self.frame.calibration, self.depth.shape)
        depth, (near, far) = points[..., 2], (each.take(pixels) for each in self.depth_range)
        scale = (cloud.measured & self.measured(pixels)) / depth_tolerance(depth, self.depth_noise)
        slack = self.color_noise + np.float32(PARAMETERS.color_tolerance_contrasts) * (
            self.contrast.take(pixels)
        )
        hue, brightness = color_distances(cloud.colors, self.colors(pixels))
        behind = np.maximum(_bounded((depth - far) * scale), pixels < 0)
        in_front = _bounded((near - depth) * scale)
        return Misfit(_bounded(hue / slack), _bounded(brightness / slack), in_front, behind, pixels)


def working_frame(frame: Frame) -> Frame:
    """Shrink a frame to the size that motion is judged at, if it is larger."""
    scale = (PARAMETERS.working_px / frame.depth.size) ** 0.5
    return resize_frame(frame, scale) if scale < 1 else frame


def support(frame: Frame) -> Table:
    """Find the plane that things slide on. With none in view, take one that faces the camera."""
    if table := find_table(frame):
        return table
    distance = np.median(frame.depth[frame.depth > 0]) if frame.depth.any() else 1.0
    towards = np.array([0.0, 0.0, 1.0])
    return Table(table_frame(-towards, distance * towards), np.zeros((0, 2), np.float32))


def locate(points: Array, camera: Calibration, shape: tuple[int, ...]) -> Array:
    """Give the flat index of the pixel that shows each (..., 3) point, or -1 if none does."""
    inverse = 1 / np.maximum(points[..., 2], np.finfo(np.float16).eps)
    columns = np.rint(points[..., 0] * inverse * float(camera.fx) + float(camera.cx))
    rows = np.rint(points[..., 1] * inverse * float(camera.fy) + float(camera.cy))
    inside = (columns >= 0) & (columns < shape[1]) & (rows >= 0) & (rows < shape[0])
    return np.where(inside, rows * shape[1] + columns, -1).astype(np.intp)


def depth_tolerance(depth: Array, noise: float) -> Array:
    return PARAMETERS.min_depth_tolerance_m + PARAMETERS.depth_tolerance_sd * noise * depth * depth


def color_distances(a: Array, b: Array) -> tuple[Array, Array]:
    """Split the difference of (..., 3) colours into what light cannot explain, and what it can."""
    (r, g, u), (s, h, v) = np.unstack(a, axis=-1), np.unstack(b, axis=-1)
    aa, ab, bb = r * r + g * g + u * u, r * s + g * h + u * v, s * s + h * h + v * v + 1
    gain = (ab / bb).clip(1 / PARAMETERS.shading_factor, PARAMETERS.shading_factor)
    rest = np.abs(aa / gain - 2 * ab + gain * bb)
    return np.sqrt(rest), np.abs(np.sqrt(aa) - np.sqrt(bb))


def _bounded(excess: Array) -> Array:
    """Map a difference, in tolerances, to 0 for none, a half for one, and 1 for many."""
    squared = np.square(np.maximum(excess, 0))
    return squared / (1 + squared)


def depth_noise(depth: Array) -> float:
    side = PARAMETERS.cell_px
    some = depth[::side, ::side]
    bends = np.abs(np.diff(1 / np.where(some > 0, some, np.nan), 2, axis=1))
    bends = bends[np.isfinite(bends)]
    return float(np.median(bends)) * _SD_PER_SECOND_DIFFERENCE if len(bends) else 0.0


def _without_holes(
    frame: Frame, table: Table, image: LabelImage, samples: Array, detected: Array
) -> Array:
    """Put a hole as far above the table as the rest of its superpixel, or else of its detection."""
    plane = table.depth(frame)
    ratios = frame.depth.take(samples) / plane.take(samples)
    sums, counts = ratios.sum(axis=1), np.count_nonzero(ratios, axis=1)
    whole = (np.bincount(detected, sums) + 1) / (np.bincount(detected, counts) + 1)
    whole[0] = 1
    ratio = np.where(counts > 0, sums / np.maximum(counts, 1), whole[detected])
    depth, holes = frame.depth.copy(), np.flatnonzero(frame.depth <= 0)
    depth.ravel()[holes] = plane.take(holes) * ratio[image.take(holes)]
    return depth
