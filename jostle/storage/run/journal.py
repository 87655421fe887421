"""When runs began, paused, met faults and ended: what the report's timeline is drawn from."""

import time
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict

from jostle.core.errors import StoreError
from jostle.storage.run.control import Ending
from jostle.storage.store import Store

MAX_BYTES = 2_000_000
"""`journal` holds this many bytes, and `journal.1` as many before it."""
_ALIVE_EVERY_S = 300
_MAX_TEXT = 1000

EventKind = Literal["began", "alive", "paused", "resumed", "fault", "problem", "notice", "ended"]
"""A `fault` was tried again, and a `problem` was given up. A `notice` stopped nothing."""


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    run: float
    """A run is known by the time at which it began."""
    time: float
    kind: EventKind
    text: str = ""
    retry: str = ""
    """This says how a fault was tried again, such as "again in 4 s". Its cause is in `text`."""
    cause: Ending | None = None


class Journal:
    """The runs' events. Only the lock's holder writes, and a failed write holds nothing up."""

    def __init__(self, store: Store) -> None:
        self._store, self._file = store, store.work / "journal"
        self._run = self._written = 0.0

    def begin(self, started: float) -> None:
        self._run = started
        self.add("began")

    def still_alive(self) -> None:
        """Add an event now and then, as a last sign of life if the machine goes down."""
        if time.monotonic() - self._written > _ALIVE_EVERY_S:
            self.add("alive")

    def add(
        self, kind: EventKind, text: str = "", cause: Ending | None = None, retry: str = ""
    ) -> None:
        self._written = time.monotonic()
        text = storable(text[:_MAX_TEXT])
        event = Event(
            run=self._run, time=time.time(), kind=kind, text=text, retry=retry, cause=cause
        )
        with suppress(OSError, StoreError):
            self._store.check_format()
            with self._file.open("a", encoding="utf-8") as file:
                # The line break comes first, so that a line cut short by a kill spoils no other.
                file.write(f"\n{event.model_dump_json(exclude_defaults=True)}")
            if self._file.stat().st_size > MAX_BYTES:
                self._file.replace(self._file.with_suffix(".1"))

    def events(self) -> list[Event]:
        """Return the events that can be read, oldest first."""
        events = []
        for file in (self._file.with_suffix(".1"), self._file):
            with suppress(FileNotFoundError):
                for line in file.read_bytes().split(b"\n"):
                    with suppress(ValueError):
                        events.append(_upgraded(Event.model_validate_json(line)))
        return events


def storable(text: str) -> str:
    """Escape what JSON cannot hold: the bytes of a path that is not in UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _upgraded(event: Event) -> Event:
    """Split a fault of release 0.7 or before, which has its wait at the end of its text."""
    cause, found, wait = event.text.rpartition("; again in ")
    if found and event.kind == "fault" and not event.retry:
        return event.model_copy(update={"text": cause, "retry": f"again in {wait}"})
    return event
