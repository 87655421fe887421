"""Stores with a made-up past: runs, faults and models at chosen hours."""

import time
from contextlib import contextmanager
from unittest import mock

from jostle.storage.journal import Journal
from jostle.storage.steering import Steering

EVENING = time.time() - 10 * 3600


def at(hour):
    return mock.patch("time.time", return_value=EVENING + 3600 * hour)


@contextmanager
def run(store, began, ended=None, cause="time_up", reason="the time is up"):
    """With no end, it was killed."""
    journal = Journal(store)
    with at(began):
        record = Steering(store).begin()
        journal.begin(record.started)
    yield journal
    if ended is not None:
        with at(ended):
            record.state, record.ended, record.cause = "ended", time.time(), cause
            record.reason = reason
            Steering(store).write(record)
            journal.add("ended", reason, cause)
