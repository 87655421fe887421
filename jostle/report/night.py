"""Which of a store's runs make up the last night, by this machine's clock.

Lengths of time cannot tell: a crash, twelve idle hours and another run are one lost night if the
crash was in the evening, and two nights if it was in the morning.
"""

import math
import statistics
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Self

from jostle.report.episodes import Row
from jostle.report.runs import RunHistory, read_runs
from jostle.storage.run.journal import Event
from jostle.storage.store import Store

_NOON, _EVENING, _MIDNIGHT, _MORNING = 12, 18, 24, 30
"""These are hours from the start of the day on which a night begins."""
_SOON_S = 600
_LONG_IDLE_S = 3600
_DAY_OFF_S = 8 * 3600
_STALL_S = 20 * 60, 3600
"""Five usual gaps between episodes are a stall, within these bounds."""


@dataclass(frozen=True)
class Night:
    runs: list[RunHistory]
    all_runs: list[RunHistory]
    """All runs include those of earlier nights, and trials."""
    rows: list[Row]
    """These are the night's episodes or, with no run on record, all of the store's."""

    @classmethod
    def last_of(cls, store: Store, rows: list[Row]) -> Self:
        collected = [row for row in rows if row.record.model]
        if not (runs := read_runs(store, collected)):
            return cls([], [], rows)
        recent = [run for run in runs if _opens_a_night(run) and not _is_past(_night_of(run))]
        day = max(map(_night_of, recent or runs))
        ours = _without_trials([run for run in runs if _night_of(run) == day], day)
        end = min((run.began for run in runs if run.began > ours[-1].began), default=math.inf)
        return cls(ours, runs, [r for r in collected if ours[0].began <= r.record.created < end])

    @property
    def began(self) -> float:
        return self.runs[0].began if self.runs else -math.inf

    @property
    def later(self) -> list[RunHistory]:
        """These trial runs have come since the night."""
        return [run for run in self.all_runs if run.began > self.runs[-1].began]

    @property
    def faults(self) -> list[Event]:
        return [fault for run in self.runs for fault in run.faults]

    @property
    def is_past(self) -> bool:
        """A night is past when another midnight has come since, with no run."""
        return _is_past(self._day)

    @property
    def breaks(self) -> list[RunHistory]:
        """These runs cut the night short, and were not soon started again."""
        starts = [*(run.began for run in self.runs[1:]), math.inf]
        return [
            run
            for run, start in zip(self.runs, starts, strict=False)
            if start - run.ended > _SOON_S
            and not self.was_stopped_in_the_morning(run)
            and (run.failed or (run.was_told_to_stop and _loses_night(run, start, self._day)))
        ]

    def was_stopped_in_the_morning(self, run: RunHistory) -> bool:
        """Return whether it was stopped after a whole night, as a run with no limit must be."""
        whole = self.began <= _at(self._day, _MIDNIGHT) and run.ended >= _at(self._day, _MORNING)
        return whole and run.cause == "user_stop"

    @property
    def _day(self) -> date:
        return _night_of(self.runs[-1])

    def stall(self) -> tuple[float, float] | None:
        """Return the start and length of the longest time in a run with no episode, pauses aside.

        It is None if that is within the ordinary.
        """
        gaps = [b.record.created - a.record.created for a, b in pairwise(self.rows)]
        ordinary = min(max(5 * statistics.median(gaps or [0]), _STALL_S[0]), _STALL_S[1])
        waits, created = [(0.0, 0.0)], sorted(row.record.created for row in self.rows)
        for run in self.runs:
            made = [each for each in created if run.began <= each <= run.ended]
            # One that has its episodes may go on for long, to train.
            times = [run.began, *made, *[run.ended] * (run.cause != "finished")]
            for start, end in pairwise(times):
                paused = sum(max(min(end, b) - max(start, a), 0) for a, b in run.pauses)
                waits.append((start, end - start - paused))
        start, longest = max(waits, key=lambda wait: wait[1])
        return (start, longest) if longest > ordinary else None


def _at(day: date, hours: float) -> float:
    return (datetime(day.year, day.month, day.day) + timedelta(hours=hours)).timestamp()


def _is_past(day: date) -> bool:
    return time.time() > _at(day + timedelta(days=1), _MIDNIGHT)


def _night_of(run: RunHistory) -> date:
    """Return the day on which a run's night begins.

    A run that begins before noon is a restart of the night before, unless it lasts into an evening.
    """
    began = datetime.fromtimestamp(run.began) - timedelta(hours=_NOON)
    return max(began, datetime.fromtimestamp(run.ended) - timedelta(hours=_EVENING)).date()


def _opens_a_night(run: RunHistory) -> bool:
    """Return False for a short run that is over, until no longer one can follow it."""
    since = _at(_night_of(run), _EVENING if run.failed else _MIDNIGHT)
    return run.is_going or not run.is_short or time.time() > since


def _loses_night(run: RunHistory, again: float, day: date) -> bool:
    """Return whether the robot stood long between midnight and morning, from `run` to `again`."""
    idle = min(again, time.time(), _at(day, _MORNING)) - max(run.ended, _at(day, _MIDNIGHT))
    return idle > _LONG_IDLE_S


def _without_trials(runs: list[RunHistory], day: date) -> list[RunHistory]:
    """Return one night's runs, less the day's work before it and the short runs after it."""
    long = [at for at, run in enumerate(runs) if not run.is_short]
    starts = [*(run.began for run in runs[1:]), math.inf]
    lost = [r.failed and _loses_night(r, s, day) for r, s in zip(runs, starts, strict=True)]
    first, last = 0, len(runs) - 1
    # The night is over at the first proper end after its last long run.
    for at in range(long[-1], last) if long else ():
        run = runs[at]
        stopped = run.cause == "user_stop" and run.ended >= _at(day, _MORNING)
        if (run.ran_its_course or stopped) and not any(lost[at + 1 :]):
            last = at
            break
    # It began after the last break that followed nothing but trials and the day's work.
    only_trials = True
    for at, run in enumerate(runs[: long[-1] if long else last]):
        idle = starts[at] - run.ended
        only_trials &= (run.is_short or run.ended < _at(day, _EVENING)) and not lost[at]
        day_off = run.ran_its_course and idle > _DAY_OFF_S and not any(lost[:at])
        if day_off or (only_trials and idle > _SOON_S):
            first = at + 1
    return runs[first : last + 1]
