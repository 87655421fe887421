"""A store's models. The current one is the newest that was promoted, or else the starter."""

import hashlib
import shutil
import time
from pathlib import Path

from filelock import FileLock

from jostle.core.errors import StoreError
from jostle.models.starters import CARD, CONFIG, WEIGHTS, starter_folder
from jostle.storage import groups
from jostle.storage.commit import publish, staged
from jostle.storage.records import ModelRecord, Verdict

STARTER = "starter"
_FILES = (WEIGHTS, CONFIG, CARD)


class Registry:
    """A model and its verdict are committed by one rename, so promotion cannot be half done."""

    def __init__(self, path: Path, work: Path) -> None:
        self._path, self._work = path, work

    def records(self) -> list[ModelRecord]:
        """Oldest first. The store gets its own copy of the starter, which outlives upgrades."""
        if not (self._path / STARTER).exists():
            self.add(starter_folder("msmformer"), verdict=None, labeled_episodes=0)
        records = map(self.record, groups.children(self._path))
        return sorted(records, key=lambda record: record.number)

    def record(self, name: str) -> ModelRecord:
        return groups.read_record(self._path / name, ModelRecord)

    def current(self) -> ModelRecord:
        records = self.records()
        return next((record for record in reversed(records) if record.promoted), records[0])

    def folder(self, name: str) -> Path:
        """The model's folder, once its files have been checked."""
        folder = self._path / name
        for file, expected in self.record(name).checksums.items():
            if not (folder / file).is_file() or _digest(folder / file) != expected:
                raise StoreError(f"{folder / file}: missing or damaged (wrong checksum)")
        return folder

    def add(self, source: Path, verdict: Verdict | None, labeled_episodes: int) -> ModelRecord:
        """Copy a model folder in. With no verdict it is the starter."""
        with staged(self._work / "staging") as folder, FileLock(self._work / "models.lock"):
            groups.ensure_group(self._path)
            if verdict is None and (self._path / STARTER).exists():
                return self.record(STARTER)
            number = 0 if verdict is None else self.records()[-1].number + 1
            for file in _FILES:
                shutil.copyfile(source / file, folder / file)
            record = ModelRecord(
                name=f"model-{number:04d}" if number else STARTER,
                number=number,
                created=time.time(),
                labeled_episodes=labeled_episodes,
                verdict=verdict,
                checksums={file: _digest(folder / file) for file in _FILES},
            )
            groups.write_record(folder, record)
            publish(folder, self._path / record.name)
        return record


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
