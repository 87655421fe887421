"""The runs of a store, and which of them make up the last night."""

import math
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

from jostle.report.episodes import Row
from jostle.storage.journal import Event, Journal
from jostle.storage.steering import KILLED, Ending, Steering
from jostle.storage.store import Store

_HOUR = 3600
_NIGHT_S = 20 * _HOUR
"""Long enough for an evening's run that died and was started again in the morning, and too short
for the night before."""
_SOON_S = 600
_STALL_S = 20 * 60, _HOUR
"""Five usual gaps between episodes are a stall, within these bounds."""


@dataclass
class Run:
    began: float
    ended: float
    """Or its last sign of life; now, if it is going."""
    cause: Ending | None = "killed"
    """None if it is going."""
    reason: str = KILLED
    pauses: list[tuple[float, float]] = field(default_factory=list)
    faults: list[Event] = field(default_factory=list)
    fault_count: int = 0

    @property
    def failed(self) -> bool:
        hung_up = self.reason.endswith("SIGHUP")  # Its terminal was lost.
        return hung_up or self.cause not in (None, "finished", "time_up", "user_stop")

    @property
    def paused_seconds(self) -> float:
        return sum(end - start for start, end in self.pauses)

    def goes_with(self, last: Run) -> bool:
        """Whether they are of one night."""
        close = self.began > last.began - _NIGHT_S or self.ended > last.began - _HOUR
        return self.ended > last.ended - _NIGHT_S and (close or self.failed)

    @property
    def seconds(self) -> float:
        return max(self.ended - self.began, 0)


@dataclass(frozen=True)
class Night:
    runs: list[Run]
    earlier: list[Run]
    rows: list[Row]
    """The episodes that it collected. With no run on record, all of the store's."""

    @classmethod
    def last_of(cls, store: Store, rows: list[Row]) -> Self:
        if not (runs := _runs(store, [row for row in rows if row.record.model])):
            return cls([], [], rows)
        first = next(at for at, run in enumerate(runs) if run.goes_with(runs[-1]))
        ours = runs[first:]
        collected = [r for r in rows if r.record.model and r.record.created >= ours[0].began]
        return cls(ours, runs[:first], collected)

    @property
    def began(self) -> float:
        return self.runs[0].began if self.runs else -math.inf

    @property
    def faults(self) -> list[Event]:
        return [fault for run in self.runs for fault in run.faults]

    @property
    def breaks(self) -> list[Run]:
        """The runs that failed, and were not soon started again."""
        starts = [*(run.began for run in self.runs[1:]), math.inf]
        return [
            r for r, s in zip(self.runs, starts, strict=False) if r.failed and s - r.ended > _SOON_S
        ]

    def stall(self) -> tuple[float, float] | None:
        """The start and length of the longest time in a run with no episode, pauses aside.

        None if that is within the ordinary.
        """
        gaps = [b.record.created - a.record.created for a, b in pairwise(self.rows)]
        ordinary = min(max(5 * statistics.median(gaps or [0]), _STALL_S[0]), _STALL_S[1])
        waits = [(0.0, 0.0)]
        for run in self.runs:
            made = sorted(
                t for row in self.rows if run.began <= (t := row.record.created) <= run.ended
            )
            # One that has its episodes may go on for long, to train.
            times = [run.began, *made, *[run.ended] * (run.cause != "finished")]
            for start, end in pairwise(times):
                paused = sum(max(min(end, b) - max(start, a), 0) for a, b in run.pauses)
                waits.append((start, end - start - paused))
        start, longest = max(waits, key=lambda wait: wait[1])
        return (start, longest) if longest > ordinary else None


def _runs(store: Store, collected: list[Row]) -> list[Run]:
    events = defaultdict(list)
    for event in Journal(store).events():
        events[event.run].append(event)
    runs = {began: Run(began, own[-1].time) for began, own in events.items()}
    for began, run in runs.items():
        run.faults = [event for event in events[began] if event.kind in ("fault", "problem")]
        run.fault_count = len(run.faults)
        for event in events[began]:
            if event.kind == "ended":
                run.cause, run.reason = event.cause, event.text
    if record := Steering(store).record():
        if record.started not in runs:  # Its journal is lost, but episodes know their own faults.
            runs[record.started] = Run(record.started, record.started)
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
        turns = [event for event in events[run.began] if event.kind in ("paused", "resumed")]
        ends = [*(event.time for event in turns[1:]), run.ended]
        run.pauses = [
            (e.time, end) for e, end in zip(turns, ends, strict=False) if e.kind == "paused"
        ]
    return ordered
