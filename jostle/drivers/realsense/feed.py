"""Images as they arrive. Those that nobody waits for are dropped, so none grows old in a queue."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from jostle.core.arrays import Array
from jostle.core.errors import CameraError, JostleError
from jostle.drivers.realsense.images import Image

_ON_THE_WAY, _TRANSFER_S = 5, 0.05
"""Linux holds four images for a process that is held up, and a fifth is being exposed."""
_PATIENCE_S = 5.0


class Feed:
    def __init__(self) -> None:
        self._waiting: dict[str, SimpleQueue[Image]] = {}
        self.failure: JostleError | None = None
        """This error says why no more images will come, if that is known."""

    def put(self, kind: str, image: Image) -> None:
        if queue := self._waiting.get(kind):
            queue.put(image)

    def fresh(self, **counts: int) -> dict[str, list[Image]]:
        """Return so many images of each kind, all exposed after this call began."""
        with self._listening(*counts):
            return {kind: [self._next(kind) for _ in range(n)] for kind, n in counts.items()}

    def colors(self) -> Iterator[Array]:
        """Yield every RGB image exposed after the first is asked for, until this is dropped."""
        with self._listening("color"):
            while True:
                yield self._next("color").pixels

    @contextmanager
    def _listening(self, *kinds: str) -> Iterator[None]:
        time.sleep(_TRANSFER_S)
        self._waiting = {kind: SimpleQueue() for kind in kinds}
        try:
            for kind in kinds * _ON_THE_WAY:
                self._next(kind)
            yield
        finally:
            self._waiting = {}

    def _next(self, kind: str) -> Image:
        try:
            return self._waiting[kind].get(timeout=_PATIENCE_S)
        except Empty:
            silent = CameraError(f"the camera sent no {kind} image for {_PATIENCE_S:g} s")
            raise self.failure or silent from None
