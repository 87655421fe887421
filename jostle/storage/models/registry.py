"""A store's models, and the choices that were made among them by hand."""

import hashlib
import logging
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock

from jostle.core.errors import InputError, StoreError
from jostle.models.configs import read_segmenter_config
from jostle.models.starters import CARD, CONFIG, WEIGHTS, starter_folder
from jostle.storage.commit import write_whole
from jostle.storage.ledger import Ledger
from jostle.storage.models.state import RegistryState
from jostle.storage.records import ChoiceRecord, GateVerdict, ModelRecord
from jostle.storage.zarr import groups

STARTER = "starter"
_FILES = (WEIGHTS, CONFIG, CARD)
_DISCARDED = "discarded"

type _Staged = Callable[[], AbstractContextManager[Path]]


class Registry:
    """Records are only ever added, each by one rename, so no promotion can be half done."""

    def __init__(self, store: Path, lock: FileLock, ledger: Ledger, staged: _Staged) -> None:
        self._store, self._ledger, self._staged = store, ledger, staged
        self._models, self._choices = store / "models", store / "choices"
        self.lock = lock
        """While this re-entrant lock is held, nobody else changes the registry's state."""

    def records(self) -> list[ModelRecord]:
        """List the models, oldest first. The store gets a starter that outlives upgrades."""
        if not (self._models / STARTER).exists():
            with self.lock:
                if not (self._models / STARTER).exists():
                    self._commit(starter_folder("msmformer"), STARTER, 0, None, 0)
        records = [self.record(STARTER)]
        for name in set(groups.children(self._models)) - {STARTER}:
            with suppress(StoreError):  # `verify` names it. It must not hold up the others.
                records.append(self.record(name))
        return sorted(records, key=lambda record: record.number)

    def record(self, name: str) -> ModelRecord:
        return groups.read_record(self._models / name, ModelRecord)

    def choices(self) -> list[ChoiceRecord]:
        names = sorted(groups.children(self._choices))
        return [groups.read_record(self._choices / name, ChoiceRecord) for name in names]

    def state(self) -> RegistryState:
        choices = self.choices()  # First, so that every model that they name is read too.
        return RegistryState(self.records(), choices)

    def current(self) -> ModelRecord:
        return self.state().current

    def folder(self, name: str) -> Path:
        """Return a model's folder, once its files have been checked."""
        if self.is_discarded(name):
            raise StoreError(f"{name} was refused, and its weights have been discarded")
        return self.checked(name, _FILES)

    def checked(self, name: str, files: Sequence[str]) -> Path:
        folder, checksums = self._models / name, self.record(name).checksums
        for file in files:
            if not (folder / file).is_file() or _digest(folder / file) != checksums[file]:
                raise StoreError(f"{folder / file}: missing or damaged (wrong checksum)")
        return folder

    def usable(self) -> tuple[str, Path]:
        """Return the name and folder of the current model or, if damaged, the last intact one."""
        errors = []
        for name in self.state().history:
            try:
                return name, self.folder(name)
            except StoreError as error:
                logging.getLogger(__name__).warning("Passed over: %s", error)
                errors.append(error)
        raise errors[0]

    def is_discarded(self, name: str) -> bool:
        return (self._models / name / _DISCARDED).exists()

    def discard_refused(self, keep: int) -> None:
        """Delete the weights of all but the newest refused candidates. Their records stay."""
        with self.lock:
            chosen = {choice.model for choice in self.choices()}
            refused = [
                record.name
                for record in self.records()
                if record.expendable and record.name not in chosen
            ]
            for name in refused[: max(len(refused) - keep, 0)]:
                if not self.is_discarded(name):
                    write_whole(self._models / name / _DISCARDED, "")
                (self._models / name / WEIGHTS).unlink(missing_ok=True)

    def add(self, source: Path, verdict: GateVerdict, labeled_episodes: int) -> ModelRecord:
        """Copy in a candidate's model folder, with what the gate found."""
        with self.lock:
            number = self._newest_number() + 1
            return self._commit(source, f"model-{number:04d}", number, verdict, labeled_episodes)

    def adopt(self, source: Path) -> ModelRecord:
        """Return the store's copy of a model folder from elsewhere, after making it if need be."""
        with self.lock:
            records, digests = self.records(), {f: _digest(source / f) for f in (WEIGHTS, CONFIG)}
            for record in records:
                same = digests.items() <= record.checksums.items()
                if same and not self.is_discarded(record.name):
                    return record
            number = self._newest_number() + 1
            name = f"{read_segmenter_config(source).network}-{number:04d}"
            return self._commit(source, name, number, None, records[-1].labeled_episodes)

    def use(self, name: str) -> None:
        with self.lock:
            if name != self.current().name:
                self.folder(name)
                self._choose("use", name)

    def rollback(self) -> ModelRecord:
        """Undo the last change of the current model. Returns the model that was current."""
        with self.lock:
            state = self.state()
            if not state.can_roll_back:
                raise InputError(
                    f"{self._store}: nothing to roll back: no model came before {STARTER}"
                )
            self._choose("rollback", state.current.name)
            return state.current

    def _newest_number(self) -> int:
        """Find the highest model number. Deleted ones count, lest a new one inherit choices."""
        listed = (entry[-1] for entry in self._ledger.entries() if entry[0] == "models")
        ends = (name.rpartition("-")[2] for name in (*groups.children(self._models), *listed))
        numbers = [int(end) for end in ends if end.isdecimal()]
        return max([self.records()[-1].number, *numbers, *(each.after for each in self.choices())])

    def _choose(self, kind: Literal["use", "rollback"], model: str) -> None:
        number = max((choice.number for choice in self.choices()), default=0) + 1
        after = self._newest_number()
        record = ChoiceRecord(
            number=number, created=time.time(), kind=kind, model=model, after=after
        )
        with self._staged() as folder:
            groups.write_record(folder, record)
            self._ledger.publish(folder, self._choices / f"{number:06d}")

    def _commit(
        self,
        source: Path,
        name: str,
        number: int,
        verdict: GateVerdict | None,
        labeled_episodes: int,
    ) -> ModelRecord:
        with self._staged() as folder:
            for file in _FILES:
                shutil.copyfile(source / file, folder / file)
            record = ModelRecord(
                name=name,
                number=number,
                network=read_segmenter_config(folder).network,
                created=time.time(),
                labeled_episodes=labeled_episodes,
                verdict=verdict,
                expendable=verdict is not None and not (verdict.promoted or verdict.best),
                checksums={file: _digest(folder / file) for file in _FILES},
            )
            groups.write_record(folder, record)
            self._ledger.publish(folder, self._models / name)
        return record


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
