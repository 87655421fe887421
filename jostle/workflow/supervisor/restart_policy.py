"""How often, and how soon, what has failed is started again."""

import time

from jostle.collector.attempt import AttemptResult
from jostle.core.errors import Collision, Halt, RetriesSpent

_LONGEST_WAIT_S = 300
_COLLISION_RETRIES = 2
"""An arm that keeps hitting something must not get all the tries of a dark camera."""


class Retries:
    def __init__(self, most: float, first_wait: float) -> None:
        self._most, self._first_wait = most, first_wait
        self.failures, self._ready_at = 0, 0.0

    @property
    def is_ready(self) -> bool:
        return time.monotonic() >= self._ready_at

    def failed(self, reason: object) -> float:
        """Returns the seconds until the next try, or raises `RetriesSpent`."""
        self.failures += 1
        if self.failures > self._most:
            raise RetriesSpent(f"{self.failures} tries in a row failed; the last because {reason}")
        wait = min(self._first_wait * 2 ** min(self.failures - 1, 30), _LONGEST_WAIT_S)
        self._ready_at = time.monotonic() + wait
        return wait

    def succeeded(self) -> None:
        self.failures = 0


class CellRetries(Retries):
    def __init__(self, most: int, first_wait: float) -> None:
        super().__init__(most, first_wait)
        self._collisions = Retries(_COLLISION_RETRIES, 0)

    def after(self, turn: AttemptResult) -> float:
        """As `failed`. A `Halt` is raised again."""
        if isinstance(turn.error, Halt):
            raise turn.error
        if isinstance(turn.error, Collision):
            self._collisions.failed(turn.error)
        if turn.error:
            return self.failed(turn.error)
        if turn.name:
            self.succeeded()
            self._collisions.succeeded()
        return 0.0
