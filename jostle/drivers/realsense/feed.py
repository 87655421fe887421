"""Images as they arrive. Those that nobody waits for are dropped, so none grows old in a queue."""

import time
from queue import Empty, SimpleQueue

from jostle.core.errors import CameraError, JostleError
from jostle.drivers.realsense.images import Image

_ON_THE_WAY, _TRANSFER_S = 5, 0.05
"""Linux holds four images for a process that is held up, and a fifth is being exposed."""
_PATIENCE_S = 5.0


class Feed:
    def __init__(self) -> None:
        self._waiting: dict[str, SimpleQueue[Image]] = {}
        self.failure: JostleError | None = None
        """Why no more will come, if that is known."""

    def put(self, kind: str, image: Image) -> None:
        if queue := self._waiting.get(kind):
            queue.put(image)

    def fresh(self, **counts: int) -> dict[str, list[Image]]:
        """So many of each kind, all exposed after this call began."""
        time.sleep(_TRANSFER_S)
        self._waiting = {kind: SimpleQueue() for kind in counts}
        try:
            return {
                kind: [self._next(kind) for _ in range(_ON_THE_WAY + count)][_ON_THE_WAY:]
                for kind, count in counts.items()
            }
        finally:
            self._waiting = {}

    def _next(self, kind: str) -> Image:
        try:
            return self._waiting[kind].get(timeout=_PATIENCE_S)
        except Empty:
            silent = CameraError(f"the camera sent no {kind} image for {_PATIENCE_S:g} s")
            raise self.failure or silent from None
