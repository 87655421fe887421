"""Periodic work on a thread of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `action` every `seconds`, and at the end. It may block or fail with an `OSError`."""
    done = threading.Event()

    def repeat() -> None:
        last = False
        while not last:
            last = done.wait(seconds)
            with suppress(OSError):
                action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join(timeout=2)
