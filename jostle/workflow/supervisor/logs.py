"""The store's log, which all of a run's processes write, and which has a bounded size."""

import logging
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from jostle.storage.store import Store

MAX_BYTES = 5_000_000
"""`run.log` holds this many bytes, and `run.log.1` as many before it."""


def log_file(store: Store) -> Path:
    return store.work / "run.log"


def log_to(store: Store) -> None:
    """Send this process's messages to the store's log, and nowhere else."""
    handler = _SharedFile(store)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger = logging.getLogger("jostle")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


class _SharedFile(logging.Handler):
    """A rotating log for many processes. `RotatingFileHandler` keeps its file open."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._file, self._lock = log_file(store), store.lock("log")

    def emit(self, record: logging.LogRecord) -> None:
        # Neither a full disk nor a frozen writer may hold up the robot.
        with suppress(OSError, Timeout), self._lock.acquire(timeout=1):
            with self._file.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(self.format(record) + "\n")
            if self._file.stat().st_size > MAX_BYTES:
                self._file.replace(self._file.with_suffix(".log.1"))
