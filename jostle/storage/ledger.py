"""The list of the groups that a store was given, by which `verify` knows that one is gone."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from jostle.storage.commit import publish, write_whole
from jostle.storage.zarr import groups

type Entry = tuple[str, ...]
"""An entry is a group's path in the store, such as ("labels", NAME, "v1")."""
NAMELESS = "nameless"
"""This begins the entry of an episode that was deleted before the store had a ledger."""


class Ledger:
    def __init__(self, store: Path, work: Path, past: Callable[[], Iterable[Entry]]) -> None:
        """`past` gives what else is known to have been there, for a store that has no ledger."""
        self._store, self._file, self._past = store, store / "ledger" / "entries", past
        self._lock = FileLock(work / "ledger.lock")

    def publish(self, folder: Path, target: Path) -> None:
        """Commit a staged group, and then list it: a kill in between raises no false alarm."""
        with self._lock:
            if not self._file.exists():
                self._write(self.entries())
            groups.ensure_group(target.parent)
            publish(folder, target)
            with self._file.open("a", encoding="utf-8") as file:
                file.write(_lines([target.relative_to(self._store).parts]))
                file.flush()
                os.fsync(file.fileno())

    def entries(self) -> set[Entry]:
        try:
            lines = self._file.read_bytes().splitlines()
        except FileNotFoundError:
            return {*self._present(), *self._past()}
        entries = set()
        for line in lines:
            with suppress(ValueError, TypeError):  # One that a kill cut short.
                entries.add(tuple(map(str, json.loads(line))))
        return entries - {()}

    def missing(self) -> list[Entry]:
        return sorted(each for each in self.entries() if not self._store.joinpath(*each).exists())

    def forget_missing(self) -> list[Entry]:
        """Accept that the missing groups were deleted on purpose, and return them."""
        with self._lock:
            if missing := self.missing():
                self._write(self._present())
        return missing

    def _present(self) -> list[Entry]:
        labeled = groups.children(self._store / "labels")
        parents = [("episodes",), ("models",), ("choices",), ("audits",)]
        return [
            (*parent, name)
            for parent in (*parents, *(("labels", name) for name in labeled))
            for name in groups.children(self._store.joinpath(*parent))
            if parent != ("audits",) or name.isdecimal()  # Its other folders are the user's.
        ]

    def _write(self, entries: Iterable[Entry]) -> None:
        groups.ensure_group(self._file.parent)
        write_whole(self._file, _lines(sorted(entries)))


def _lines(entries: Iterable[Entry]) -> str:
    """Write entries as JSON, each after a line break, so that a line cut short spoils no other."""
    return "".join(f"\n{json.dumps(entry)}" for entry in entries)
