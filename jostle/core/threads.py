"""Work on every core. Image codecs and OpenCV release Python's lock, so threads are enough."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

_MAX_THREADS = 8
"""More only take turns at the lock, and would crowd a robot that shares the machine."""


class Abandoned(Exception):
    """Raised in a job whose result is no longer wanted."""


def in_threads[Item, Result](
    job: Callable[[Item, Callable[[], None]], Result],
    items: Iterable[Item],
    stepped: Callable[[], None] = lambda: None,
) -> Generator[Result]:
    """The results in order, with only a few waiting at a time.

    A job calls its second argument after each step. That calls `stepped`, one thread at a time,
    and ends the job if another has failed or Ctrl-C was pressed.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads, over, turn = min(cores or 1, _MAX_THREADS), threading.Event(), threading.Lock()

    def step() -> None:
        if over.is_set():
            raise Abandoned
        with turn:
            stepped()

    pool, waiting = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(job, item, step))
            if len(waiting) > 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        over.set()
        pool.shutdown(cancel_futures=True)
