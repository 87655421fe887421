"""Find the stretches of a video in which nothing moves, by comparing thumbnails."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import dilate

THUMBNAIL_PX = 160
"""The longer side of a thumbnail is at least this, and under twice this."""
STILL_S = 0.25
_SAMPLES = 12
_DEPTH_M = 0.006
_FAINT, _PLAIN = 5, 16
"""These changes of colour are in levels of 255."""
_SIGMAS = 4 * 1.48
"""This is four standard deviations, in median absolute differences."""
_MAX_NOISE_M, _MAX_COLOR_NOISE = 0.008, 5
"""A greater median difference is not noise: the whole view has changed."""
_CHANGED, _DEPTH_ALONE = 0.0004, 0.005
"""These shares of the image make a change, and one that needs no support from colour."""
_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Still:
    frame: Frame
    thumbnail: Frame
    count: int
    """Its stretch had this many frames."""


class Stretch[T]:
    """A stretch compares each frame with its first, so that slow motion ends it too."""

    def __init__(self, first: Frame, fps: float) -> None:
        self._first, self._fps = first, fps
        self._stride, self._seconds, self.count = 1, 0.0, 0
        self.samples: list[T] = []
        """A few samples are kept, evenly spread however long the stretch lasts."""

    def goes_on(self, thumbnail: Frame) -> bool:
        return not is_significant(changes(self._first, thumbnail))

    def add(self, thumbnail: Frame, sample: T) -> None:
        assert thumbnail.time is not None and self._first.time is not None
        if self.count % self._stride == 0:
            self.samples.append(sample)
        if len(self.samples) == _SAMPLES:
            self.samples, self._stride = self.samples[::2], 2 * self._stride
        self.count += 1
        self._seconds = max(thumbnail.time - self._first.time, self.count / self._fps)

    @property
    def is_long(self) -> bool:
        return self.count > 1 and self._seconds >= STILL_S


def temporal_median(depths: Sequence[Array]) -> Array:
    """Take each pixel's median reading, never a blend. It is 0 where most images have none."""
    ranked = np.sort(np.stack(depths, axis=-1), axis=-1)
    readings = np.count_nonzero(ranked, axis=-1)
    middle = len(depths) - 1 - readings // 2
    median = np.take_along_axis(ranked, middle[..., None], axis=-1)[..., 0]
    return np.where(2 * readings >= len(depths), median, 0)


def is_significant(changed: Mask) -> bool:
    return bool(changed.mean() > _CHANGED)


def changes(a: Frame, b: Frame) -> Mask:
    """Mask what changed between two thumbnails. Thresholds rise with the pair's own noise.

    Depth comes and goes on what shines, so a little of it counts only where colour agrees.
    """
    color, depth = _color_change(a.color, b.color), _depth_change(a.depth, b.depth)
    if depth.mean() < _DEPTH_ALONE:
        depth &= dilate(color > _FAINT, 1)
    return depth | opened(color > _PLAIN, 2)


def opened(mask: Mask, side: int) -> Mask:
    """Apply a morphological opening, which drops what is thinner than `side`."""
    square = np.ones((side, side), np.uint8)
    kept = cv2.erode(mask.astype(np.uint8), square, None, (0, 0), 1, cv2.BORDER_CONSTANT, (0,))
    return cv2.dilate(kept, square, None, (side - 1, side - 1)) > 0


def nearer(depth: Array, other: Array, min_change: Array | float) -> Mask:
    """Mask where `depth` is nearer than all that `other` has around, since edges flicker."""
    nearest = cv2.erode(np.where(other > 0, other, np.inf), _AROUND)
    return (depth > 0) & (other > 0) & (depth < nearest - min_change)


def _depth_change(a: Array, b: Array) -> Mask:
    both, growth = (a > 0) & (b > 0), np.maximum(np.maximum(a, b), 0.5) ** 2
    if not both.any():
        return both
    noise = min(np.median((np.abs(a - b) / growth)[both][::7]), _MAX_NOISE_M)
    min_change = np.maximum(_SIGMAS * noise * growth, _DEPTH_M * np.maximum(growth, 1))
    return opened(nearer(a, b, min_change) | nearer(b, a, min_change), 2)


def _color_change(first: Array, second: Array) -> Array:
    """Measure the change beyond noise, a tremor of half a pixel, and light that varies smoothly
    over the image: exposure, the bands of a flickering lamp, a person's soft shadow."""
    a, b = first.astype(np.float32) + 8, second.astype(np.float32) + 8
    b = np.asarray(b * cv2.blur(a, (11, 11)) / cv2.blur(b, (11, 11)), np.float32)
    darker, lighter = (a + cv2.erode(a, _AROUND)) / 2 - b, b - (a + cv2.dilate(a, _AROUND)) / 2
    noise = min(float(np.median(np.abs(a - b)[::3, ::3])), _MAX_COLOR_NOISE)
    return np.maximum.reduce(cv2.split(np.maximum(darker, lighter))) - _SIGMAS / 2 * noise
