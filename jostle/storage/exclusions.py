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
    """Exclude episodes, and return the newly excluded. If any name is wrong, nothing changes."""
    names = _resolve_names(store, names, set(store.episodes()))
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
    names = _resolve_names(store, names, set(store.episodes()) | store.excluded())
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
    """List the episodes that a model, or its ancestors in this store, were trained on."""
    episodes: set[str] = set()
    records = {record.name: record for record in store.models.records()}
    with skipping_damage():
        while (record := records.pop(model, None)) and record.verdict:
            card = json.loads((store.models.checked(model, [CARD]) / CARD).read_bytes())
            episodes.update(card.get("episodes", ()))
            model = card.get("parent")
    return episodes


def _resolve_names(store: Store, typed: Collection[str], known: set[str]) -> set[str]:
    """Find the episodes that a user typed, by name or by a path that the shell completed."""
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
