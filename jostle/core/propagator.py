"""The one interface that every mask propagator has."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from jostle.core.arrays import Array
from jostle.core.frame import Frame


class Propagator(Protocol):
    def propagate(
        self, frames: Iterable[Frame], masks: Array, T_table_camera: Array
    ) -> Iterator[Array]:
        """Propagate the first frame's (N, H, W) masks through frames in any order of time.

        Yields (N, H, W) probabilities for every frame, the first included.
        """
