"""The runs of a store, as its journal and its last run's record tell them."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

from jostle.report.episodes import Row
from jostle.storage.run.control import KILLED, Ending, RunControl
from jostle.storage.run.journal import Event, Journal
from jostle.storage.store import Store

SHORT_S = 2 * 3600
"""A run that lasts less is a trial, or the remains of a night."""
_ORDERS = (
    "`jostle stop` was given",
    "`jostle cluster stop` was given",
    "it was sent SIGINT",
    "it was sent SIGTSTP",
)
"""Somebody typed these stops. The arm's stop button, a lost terminal and a machine that shuts down
have the same cause on record, and only the reason tells them apart."""


@dataclass
class RunHistory:
    began: float
    ended: float
    """With no end on record, this is the run's last sign of life, or now if it is going."""
    cause: Ending | None = "killed"
    """A run that is going has no cause."""
    reason: str = KILLED
    pauses: list[tuple[float, float]] = field(default_factory=list)
    faults: list[Event] = field(default_factory=list)
    fault_count: int = 0
    notices: list[Event] = field(default_factory=list)

    @property
    def is_going(self) -> bool:
        return self.cause is None

    @property
    def ran_its_course(self) -> bool:
        return self.cause in ("finished", "time_up")

    @property
    def was_told_to_stop(self) -> bool:
        return self.cause == "user_stop" and self.reason in _ORDERS

    @property
    def failed(self) -> bool:
        return not (self.is_going or self.ran_its_course or self.was_told_to_stop)

    @property
    def seconds(self) -> float:
        return max(self.ended - self.began, 0)

    @property
    def paused_seconds(self) -> float:
        return sum(end - start for start, end in self.pauses)

    @property
    def is_short(self) -> bool:
        return self.seconds < SHORT_S


def read_runs(store: Store, collected: list[Row]) -> list[RunHistory]:
    """Return the runs, oldest first. `collected` are the episodes that a robot made."""
    events = defaultdict(list)
    for event in Journal(store).events():
        events[event.run].append(event)
    runs = {began: RunHistory(began, own[-1].time) for began, own in events.items()}
    for began, run in runs.items():
        run.faults = [event for event in events[began] if event.kind in ("fault", "problem")]
        run.fault_count = len(run.faults)
        run.notices = [event for event in events[began] if event.kind == "notice"]
        for event in events[began]:
            if event.kind == "ended":
                run.cause, run.reason = event.cause, event.text
    if record := RunControl(store).record():
        if record.started not in runs:  # Its journal is lost, but episodes know their own faults.
            runs[record.started] = RunHistory(record.started, record.started)
            runs[record.started].faults = [
                Event(run=record.started, time=each.created, kind="fault", text=each.fault)
                for row in collected
                if (each := row.record).fault and each.created >= record.started
            ]
        run = runs[record.started]
        run.cause, run.reason = record.cause, record.reason or record.state
        run.ended = time.time() if record.cause is None else record.ended or run.ended
        run.fault_count = max(record.faults, len(run.faults))
    ordered = sorted(runs.values(), key=lambda run: run.began)
    for run, following in zip(ordered, [*ordered[1:], None], strict=False):
        if run.cause == "killed":
            limit = following.began if following else math.inf
            times = (row.record.created for row in collected if row.record.created < limit)
            run.ended = max([run.ended, *times])
        toggles = [event for event in events[run.began] if event.kind in ("paused", "resumed")]
        ends = [*(event.time for event in toggles[1:]), run.ended]
        run.pauses = [
            (e.time, end) for e, end in zip(toggles, ends, strict=False) if e.kind == "paused"
        ]
    return ordered
