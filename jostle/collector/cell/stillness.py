"""What has not moved for a while is an object or furniture, and not a person's hand."""

import time
from collections.abc import Callable

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import area_scale, dilate, erode

_CHANGE_M, _CHANGED_PX = 0.008, 40


def differ(before: Frame, after: Frame) -> bool:
    changed = np.count_nonzero(_moved(before.depth, after.depth))
    return bool(changed > _CHANGED_PX * area_scale(after.depth.shape))


def receded(before: Array, after: Array) -> Mask:
    """Return where the second depth image sees past what the first saw."""
    return (before > 0) & (after > before + _CHANGE_M * np.maximum(after, 1) ** 4)


def _moved(before: Array, after: Array) -> Mask:
    """Return where depth changed. Edges flicker, so it must lie outside all that was near it."""
    around = np.ones((7, 7))
    nearest = cv2.erode(np.where(before > 0, before, np.inf), around)
    min_change = _CHANGE_M * np.maximum(after, 1) ** 4  # Noise grows fast with the distance.
    outside = (after < nearest - min_change) | (after > cv2.dilate(before, around) + min_change)
    return erode(outside & (after > 0) & ~dilate(before == 0, 1), 1)


class Stillness:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._depth: Array | None = None
        self._since: Array = np.zeros(0)

    def see(self, frame: Frame) -> Mask:
        """Return the pixels that have shown the same depth in every frame for long enough."""
        assert frame.time is not None
        if self._depth is None:
            self._depth, self._since = frame.depth, np.full(frame.depth.shape, frame.time)
        # Small holes come and go; but where a wide one fills, something has come.
        filled = erode((self._depth == 0) & (frame.depth > 0), 6)
        changed = dilate(_moved(self._depth, frame.depth) | filled, 6)
        self._since[changed] = frame.time
        self._depth = np.where(changed | (self._depth == 0), frame.depth, self._depth)
        return frame.time - self._since >= self._seconds

    def wait(self, may_go_on: Callable[[], bool]) -> None:
        """Wait for as long as it takes to tell that something is still."""
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline and may_go_on():
            time.sleep(0.1)
