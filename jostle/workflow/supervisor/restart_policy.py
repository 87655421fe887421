"""The one policy for how often, and how soon, what has failed is started again."""

import time

from jostle.core.errors import Collision, Halt, RetriesSpent

FINETUNE_RETRIES = 3
_COLLISION_RETRIES = 2
"""An arm that keeps hitting something must not get all the tries of a dark camera."""
_MAX_WAIT_S = 300


class RestartPolicy:
    """Exponential backoff for the coordinator, a cell, the labellers or fine-tuning."""

    def __init__(self, max_retries: float, first_wait_seconds: float) -> None:
        self._max_retries, self._first_wait = max_retries, first_wait_seconds
        self.failures, self._collisions, self._ready_at = 0, 0, 0.0

    @property
    def is_ready(self) -> bool:
        return time.monotonic() >= self._ready_at

    def failed(self, error: Exception | str) -> str:
        """Start the wait, and return it in words. Raise a `Halt` if there is to be no retry."""
        if isinstance(error, Halt):
            raise error
        self.failures += 1
        self._collisions += isinstance(error, Collision)
        if self._collisions > _COLLISION_RETRIES or self.failures > self._max_retries:
            raise RetriesSpent(f"{self.failures} tries in a row failed; the last because {error}")
        wait = min(self._first_wait * 2 ** min(self.failures - 1, 30), _MAX_WAIT_S)
        self._ready_at = time.monotonic() + wait
        return f"again in {wait:g} s"

    def succeeded(self) -> None:
        self.failures = self._collisions = 0
