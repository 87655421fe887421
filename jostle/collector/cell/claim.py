"""Hold a cell's name on this host. It is no file, so it works between users and cannot go stale."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

from jostle.core.errors import StoreRefused

_TRIES = 20
"""The name is tried this many times, so that a holder that was just killed has time to go."""


@contextmanager
def claimed(cell: str | None, part: str) -> Iterator[None]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as claim:
        for tries_left in reversed(range(_TRIES if cell else 0)):
            try:
                claim.bind(f"\0jostle/{cell}/{part}".lower())
                break
            except OSError as error:
                if not tries_left:
                    raise StoreRefused(f"another run is using the cell {cell}") from error
                time.sleep(0.1)
        yield
