"""Stores with a made-up past: runs, faults and models at chosen hours."""

import time
from contextlib import contextmanager
from datetime import datetime
from unittest import mock

from jostle.storage.records import AuditRecord
from jostle.storage.run.control import RunControl
from jostle.storage.run.journal import Journal
from jostle.vision.metrics import Scores

EVENING = datetime(2026, 6, 9, 18).timestamp()
"""Hour 0, in any time zone. Hour 6 is midnight, and hour 15 is nine in the morning."""


def at(hour):
    return mock.patch("time.time", return_value=EVENING + 3600 * hour)


@contextmanager
def run(store, began, ended=None, cause="time_up", reason="the time is up"):
    """With no end, it was killed."""
    journal = Journal(store)
    with at(began):
        record = RunControl(store).begin()
        journal.begin(record.started)
    yield journal
    if ended is not None:
        with at(ended):
            record.state, record.ended, record.cause = "ended", time.time(), cause
            record.reason = reason
            RunControl(store).write(record)
            journal.add("ended", reason, cause)


def audit_of(gains, frames=1):
    """In which model-0001 has these gains over the starter, an episode each."""
    by_episode = {"starter": [80] * len(gains), "model-0001": [80 + gain for gain in gains]}
    scores = {name: Scores(*[sum(v) / len(v)] * 7).as_dict() for name, v in by_episode.items()}
    return AuditRecord(
        created=EVENING,
        folder=None,
        frames=[(str(episode), index) for episode in range(len(gains)) for index in range(frames)],
        unchanged=0,
        labels=scores["starter"],
        sure_labels={},
        models=scores,
        by_episode=by_episode,
    )
