"""Episodes that a person has kept out of training, the gate and exports. Their data stays."""

import difflib
import json
import time
import unicodedata
from collections.abc import Collection
from pathlib import Path

from jostle.core.errors import InputError
from jostle.models.starters import CARD
from jostle.storage.commit import publish, staged_in, sync
from jostle.storage.records import ExclusionRecord
from jostle.storage.store import Store, skipping_damage
from jostle.storage.zarr import groups


def exclude(store: Store, names: Collection[str], reason: str | None = None) -> list[str]:
    """Returns those that were not excluded before. If any name is wrong, nothing changes."""
    names = _meant(store, names, set(store.episodes()))
    with store.lock("exclusions"):
        new = sorted(names - store.excluded())
        for name in new:
            with store.staged() as folder:
                groups.write_record(folder, ExclusionRecord(created=time.time(), reason=reason))
                groups.ensure_group(store.path / "excluded")
                publish(folder, store.path / "excluded" / name)
    return new


def include(store: Store, names: Collection[str]) -> list[str]:
    """Undo `exclude`. Returns those that were excluded."""
    names = _meant(store, names, set(store.episodes()) | store.excluded())
    with store.lock("exclusions"):
        undone = sorted(names & store.excluded())
        for name in undone:
            store.check_format()
            with staged_in(store.path / "excluded") as folder:
                (store.path / "excluded" / name).rename(folder / "undone")
                sync(store.path / "excluded")
    return undone


def exclusion(store: Store, name: str) -> ExclusionRecord:
    return groups.read_record(store.path / "excluded" / name, ExclusionRecord)


def trained_on(store: Store, model: str) -> set[str]:
    """The episodes that this model, and those that it was tuned from here, have seen."""
    episodes: set[str] = set()
    records = {record.name: record for record in store.models.records()}
    with skipping_damage():
        while (record := records.pop(model, None)) and record.verdict:
            card = json.loads((store.models.checked(model, [CARD]) / CARD).read_bytes())
            episodes.update(card.get("episodes", ()))
            model = card.get("parent")
    return episodes


def _meant(store: Store, typed: Collection[str], known: set[str]) -> set[str]:
    """An episode may also be given by its folder's path, as a shell completes it."""
    names = set()
    for text in typed:
        name = unicodedata.normalize("NFC", text)
        if Path(text).parent.resolve() == (store.path / "episodes").resolve():
            name = Path(name).name
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"; the nearest name is {close[0]!r}" if close else ""
            raise InputError(f"{store.path}: no episode is called {text!r}{hint}")
        names.add(name)
    return names
