"""Work on every core. Image codecs and OpenCV release Python's lock, so threads are enough."""

import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

_MAX_THREADS = 8
"""More threads only take turns at the lock, and would crowd a robot that shares the machine."""


class Abandoned(Exception):
    """This is raised in a job whose result is no longer wanted."""


def in_threads[Item, Result](
    job: Callable[[Item, Callable[[], None]], Result],
    items: Iterable[Item],
    stepped: Callable[[], None] = lambda: None,
) -> Generator[Result]:
    """Run a job on each item, and yield the results in order, with only a few waiting at a time.

    A job calls its second argument after each step. That calls `stepped`, one thread at a time,
    and ends the job if another has failed or Ctrl-C was pressed.
    """
    threads = min(os.process_cpu_count() or 1, _MAX_THREADS)
    over, lock = threading.Event(), threading.Lock()

    def step() -> None:
        if over.is_set():
            raise Abandoned
        with lock:
            stepped()

    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(job, items, repeat(step), buffersize=4 * threads)
    finally:
        over.set()
        pool.shutdown(cancel_futures=True)
