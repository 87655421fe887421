"""A run from start to end: claim the store, keep it going, show it, and say how it ended."""

import logging
import socket
from collections import deque
from collections.abc import Callable

from jostle.collector.cell.claim import claimed
from jostle.storage.disk_space import naming_a_full_disk
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from jostle.workflow.background import repeating
from jostle.workflow.supervisor.logs import log_to
from jostle.workflow.supervisor.messages import Job
from jostle.workflow.supervisor.watchdog import SupervisedRun, Watchdog
from jostle.workflow.supervisor.webhook import call_webhook


def supervise(
    store: Store, job: Job, show: Callable[[SupervisedRun, list[str]], None]
) -> SupervisedRun:
    """Run a job, and return when it has ended, however it did, with nothing of it left running.

    `show` is given the run, and the lines that are new.
    """
    cell = job.config.collector.cell_name
    with claimed(cell, "run"), store.exclusive("run"), naming_a_full_disk(store.path):
        log_to(store)
        first = store.next_number(), store.models.records()[-1].number + 1
        run = SupervisedRun(job, RunControl(store).begin(), *first)
        lines = deque[str](maxlen=1000)
        # On another thread, since a terminal may block, or be gone.
        with repeating(lambda: show(run, [lines.popleft() for _ in range(len(lines))]), 0.1):
            Watchdog(store, run, lines).run()
    if url := job.config.run.webhook:
        text = f"Jostle on {socket.gethostname()} has ended: {run.record.reason}"
        facts = {"text": text, "store": str(store.path), "episodes": run.status.episodes}
        facts |= run.record.model_dump(exclude={"robot_nodes"})
        if problem := call_webhook(url.get_secret_value(), facts):
            logging.getLogger(__name__).info("The webhook failed: %s", problem)
            show(run, [f"The webhook failed: {problem}"])
    return run
