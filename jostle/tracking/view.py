"""A frame made ready for comparison with its neighbours, and the test of a motion against it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.vision.masks import dilate, erode
from jostle.vision.points import move_image, pixel_rays
from jostle.vision.table import Table

MATCH, HIDDEN, WRONG = 0.0, 0.25, 1.0
"""What a moved point costs: it is seen there, it is behind something, or it is not there."""

_SHADING = 1.5
"""Turning or shadow may change a surface's brightness by this factor."""
_COLOR_SLACK = 14.0
_HOLE_PAINT = (255, 0, 255)
_NOWHERE = np.float32(1e4)
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Surface:
    """Some of a view's pixels."""

    pixels: Array
    """(N,) indices into the flattened image."""
    points: Array
    """(N, 3) in the table's frame."""
    colors: Array

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, which: Array | slice) -> Surface:
        return Surface(self.pixels[which], self.points[which], self.colors[which])

    def thinned(self, count: int) -> Surface:
        """At most this many, spread over the whole."""
        return self[np.random.default_rng(0).permutation(len(self))[:count]]


@dataclass(frozen=True, eq=False)
class View:
    frame: Frame
    table: Table
    """Its frame is the same for every view of an episode, even if the camera was moved."""
    detections: LabelImage
    foreground: Mask
    """The detections, and whatever else may be an object."""
    depth: Array
    """With its holes filled."""
    color: Array
    """(H, W, 3) float32, smoothed."""
    noise: float
    """The standard deviation of depth at 1 m. It grows with the square of the distance."""

    @classmethod
    def of(cls, frame: Frame, table: Table, detections: LabelImage, foreground: Mask) -> Self:
        plane = table.depth(frame)
        depth, known = frame.depth, frame.depth > 0
        # A hole takes the depth of its own side of the outline.
        for _ in range(3):
            around = [
                cv2.erode(np.where(side & (depth > 0), depth, _NOWHERE), _SQUARE)
                for side in (foreground, ~foreground)
            ]
            filled = np.where(foreground, *around)
            depth = np.where((depth == 0) & (filled < _NOWHERE), filled, depth)
        # Glass has no depth and no colour of its own, so the hole is what there is to follow.
        blind = dilate(erode(~known & foreground, 6), 6)
        color = cv2.GaussianBlur(frame.color, (0, 0), 1.0).astype(np.float32)
        color[blind] = (color[blind] + _HOLE_PAINT) / 2
        depth = cv2.medianBlur(np.where((depth == 0) | blind, plane, depth), 3)
        return cls(frame, table, detections, foreground, depth, color, table.noise(frame))

    @cached_property
    def points(self) -> Array:
        rays = pixel_rays(self.frame.calibration, self.depth.shape)
        return move_image(self.table.T_table_camera, rays * self.depth[..., None])

    @cached_property
    def surface(self) -> Surface:
        """Every other pixel of the foreground, as the squares of one colour on a chessboard."""
        rows, columns = np.nonzero(self.foreground)
        pixels = (rows * self.depth.shape[1] + columns)[(rows + columns) % 2 == 0]
        return self.at(pixels)

    def at(self, pixels: Array) -> Surface:
        points, colors = (each.reshape(-1, 3)[pixels] for each in (self.points, self.color))
        return Surface(pixels, points, colors)

    @cached_property
    def contrast(self) -> Array:
        """How much the colour changes around each pixel, in levels of 255."""
        red, green, blue = cv2.split(cv2.morphologyEx(self.color, cv2.MORPH_GRADIENT, _SQUARE))
        return np.maximum(np.maximum(red, green), blue)

    @cached_property
    def crease(self) -> Array:
        """From 0 to 1: how surely the surface folds inwards or steps here, as between objects."""
        weight = (self.foreground & (self.frame.depth > 0)).astype(np.float32)
        # Inverse depth is linear across a plane, so a plane's second difference is 0.
        support = cv2.GaussianBlur(weight, (0, 0), 1.0)
        inverse: Array = cv2.GaussianBlur(weight / self.depth, (0, 0), 1.0) / (support + 1e-6)
        inverse[(support < 0.2) | ~self.foreground] = np.nan
        padded, fold = np.pad(inverse, 4, constant_values=np.nan), np.zeros_like(inverse)
        height, width = inverse.shape
        for down, right in ((0, 4), (4, 0), (3, 3), (3, -3)):
            one = padded[4 + down :, 4 + right :][:height, :width]
            other = padded[4 - down :, 4 - right :][:height, :width]
            fold = np.fmax(fold, (one + other) / 2 - inverse)
        least = 1.5 * self.noise
        return cv2.dilate(np.clip((fold - least) / (least + 0.003), 0, 1), _SQUARE)

    @cached_property
    def _bounds(self) -> Array:
        """(H * W, 3): the least and greatest depth that a pixel allows, and its colour's slack."""
        slack = 0.002 + 2 * self.noise * self.depth**2
        near, far = cv2.erode(self.depth, _SQUARE) - slack, cv2.dilate(self.depth, _SQUARE) + slack
        return cv2.merge([near, far, _COLOR_SLACK + 0.6 * self.contrast]).reshape(-1, 3)

    def locate(self, points: Array) -> tuple[Array, Array]:
        """The pixel of each table-frame point (-1 if out of view), and its depth."""
        seen = apply(np.linalg.inv(self.table.T_table_camera).astype(np.float32), points)
        seen[..., 2] = np.maximum(seen[..., 2], 0.01)
        spots = np.rint(self.frame.calibration.project(seen)).astype(int)
        columns, rows = spots[..., 0], spots[..., 1]
        height, width = self.depth.shape
        inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        return np.where(inside, rows * width + columns, -1), seen[..., 2]

    def test(self, points: Array, colors: Array) -> tuple[Array, Array]:
        """Would (..., N, 3) points of these colours be seen so? Their costs and their pixels."""
        pixels, depth = self.locate(points)
        near, far, slack = np.moveaxis(self._bounds[pixels], -1, 0)
        unlike = color_distance(colors, self.color.reshape(-1, 3)[pixels]) > slack
        off = ~self.foreground.ravel()[pixels] & (depth <= far)
        costs = np.where(unlike | off | (depth < near), WRONG, MATCH)
        return np.where((depth > far) | (pixels < 0), HIDDEN, costs), pixels


def color_distance(a: Array, b: Array, shading: float = _SHADING) -> Array:
    """Between (..., 3) colours, after as much change of brightness as light can explain."""
    gain = np.einsum("...c,...c", a, b) / (np.einsum("...c,...c", b, b) + 1)
    gain = gain.clip(1 / shading, shading)
    rest = a - gain[..., None] * b
    return np.sqrt(np.einsum("...c,...c", rest, rest) / gain)
