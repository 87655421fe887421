"""What has not moved for a while is an object or furniture, and not a person's hand."""

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.vision.masks import grown, shrunk

_CHANGE_M = 0.008


class Stillness:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._depth: Array | None = None
        self._since: Array = np.zeros(0)

    def see(self, frame: Frame) -> Mask:
        """The pixels that have shown the same depth in every frame for long enough."""
        assert frame.time is not None
        if self._depth is None:
            self._depth, self._since = frame.depth.copy(), np.full(frame.depth.shape, frame.time)
        both = (self._depth > 0) & (frame.depth > 0)
        # Edges flicker, and holes come and go; but where a wide hole fills, something has come.
        moved = shrunk(both & (np.abs(frame.depth - self._depth) > _CHANGE_M), 2)
        changed = grown(moved | shrunk((self._depth == 0) & (frame.depth > 0), 6), 6)
        self._since[changed] = frame.time
        self._depth = np.where(changed | (self._depth == 0), frame.depth, self._depth)
        return np.asarray(frame.time - self._since >= self._seconds)
