"""What is known of all episodes without opening each. Its files are caches that mend themselves."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from jostle.core.errors import StoreError
from jostle.storage.records import EpisodeRecord, Split


def fingerprints_of(checksums: dict[str, list[int]]) -> list[int]:
    """Join each frame's checksums of colour and depth into one 64-bit number."""
    return [a << 32 | b for a, b in zip(checksums["color"], checksums["depth"], strict=True)]


class Summary(NamedTuple):
    number: int
    split: Split
    by_robot: bool
    fingerprints: list[int]
    frames: int
    pushes: int
    grasps: int
    successful_grasps: int

    @classmethod
    def of(cls, record: EpisodeRecord) -> Self:
        held = [action.success for action in record.actions if action.kind == "grasp"]
        counts = len(record.frame_names), len(record.actions) - len(held), len(held), sum(held)
        fingerprints = fingerprints_of(record.checksums)
        return cls(record.number, record.split, record.model is not None, fingerprints, *counts)


class Index:
    def __init__(self, episodes: Path, work: Path) -> None:
        self._episodes, self._lines, self._count = episodes, work / "index", work / "count"

    def summaries(
        self, names: Sequence[str], read: Callable[[str], EpisodeRecord]
    ) -> dict[str, Summary]:
        """Summarise episodes, oldest first. One that is damaged and not yet indexed is left out."""
        known, missing = self._known(), {}
        for name in names:
            if name not in known:
                with suppress(StoreError):
                    known[name] = missing[name] = Summary.of(read(name))
        if missing:
            with suppress(OSError):  # The store may be somebody else's, or on a full disk.
                self.add(missing)
        found = ((name, known[name]) for name in names if name in known)
        return dict(sorted(found, key=lambda item: item[1].number))

    def numbers(self) -> dict[str, int]:
        """Map each indexed episode's name to its number, those of deleted episodes too."""
        return {name: row[0] for name, row in self._read().items()}

    def add(self, summaries: dict[str, Summary]) -> None:
        """Append lines that replace earlier ones of their name. A torn line spoils no other."""
        with self._lines.open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{json.dumps([name, *row])}" for name, row in summaries.items()))

    def count(self) -> int | None:
        """Return what `keep_count` was last given, unless the episodes have changed since."""
        with suppress(OSError, ValueError):
            count, stamp = map(int, self._count.read_text().split())
            if stamp == self._episodes.stat().st_mtime_ns:
                return count
        return None

    def keep_count(self, count: int) -> None:
        self._count.write_text(f"{count} {self._episodes.stat().st_mtime_ns}")

    def _known(self) -> dict[str, Summary]:
        known = {}
        for name, row in self._read().items():
            with suppress(TypeError):  # Another release's line has other fields.
                known[name] = Summary(*row)
        return known

    def _read(self) -> dict[str, list[Any]]:
        rows = {}
        with suppress(OSError):
            for line in self._lines.read_bytes().splitlines():
                with suppress(ValueError, TypeError):
                    name, *row = json.loads(line)
                    if isinstance(name, str) and row and isinstance(row[0], int):
                        rows[name] = row
        return rows
