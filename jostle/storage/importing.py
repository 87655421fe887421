"""`jostle import`: frames folders and recordings become episodes."""

import os
import unicodedata
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from jostle.core.arrays import Array
from jostle.core.episode import Episode
from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.drivers.realsense.files import SUFFIXES
from jostle.storage import groups
from jostle.storage.exporting.card import FILES as CARD_FILES
from jostle.storage.frames_folder import FramesFolder
from jostle.storage.layouts.finding import joined, sequences_in
from jostle.storage.recordings import Recording
from jostle.storage.records import CameraRecord
from jostle.storage.store import BY_EPISODE, Store, check_name, episode_arrays

_STRAYS = {*CARD_FILES, "thumbs.db", "desktop.ini", ".ds_store"}
"""What `jostle import STORE FOLDER/*` may take along."""


def import_sources(
    path: Path, sources: list[Path], progress: Progress = silent
) -> tuple[list[str], list[str]]:
    """Add each source that the store lacks. Returns the names of those, and of the repeats.

    Every source is read through before anything is written, so a bad one changes nothing.
    """
    store = Store(path) if groups.is_group(path) else None
    named: dict[str, Path] = {}
    seen = set()
    for name, source in chain.from_iterable(map(_episodes_in, sources)):
        check_name(name := unicodedata.normalize("NFC", name))
        if (place := os.path.normpath(source.absolute())) in seen:
            continue
        seen.add(place)
        if named.setdefault(name, source).resolve() != source.resolve():
            raise InputError(f"{named[name]} and {source}: two sources with one name")

    with TemporaryFile() as spool:
        new = {}
        for done, (name, source) in enumerate(named.items(), start=1):
            opened = _open(source, spool, progress)
            if _is_new(opened.episode(), opened.truth(), store, name, source):
                new[name] = opened
            progress("checking", done / len(named))

        store = Store.create(path)
        for done, (name, opened) in enumerate(new.items(), start=1):
            held_out = isinstance(opened, FramesFolder) and opened.held_out
            store.add_episode(opened.episode(), name, truth=opened.truth(), held_out=held_out)
            progress("importing", done / len(new))
    return list(new), [name for name in named if name not in new]


def _episodes_in(source: Path) -> list[tuple[str, Path]]:
    """Each with its name. A folder that is no sequence itself stands for those below it."""
    given = Path(os.path.normpath(source.absolute()))  # Not resolved: a link keeps its own name.
    if _is_recording(source):
        return [(given.stem, source)]
    if source.is_file():
        if source.name.casefold() in _STRAYS:
            return []
        raise InputError(f"{source}: not a frames folder, nor a {' or '.join(SUFFIXES)} recording")
    return [(joined(below) or given.name, source / below) for below in sequences_in(source)]


def _is_recording(source: Path) -> bool:
    return source.suffix.lower() in SUFFIXES and not source.is_dir()


def _open(source: Path, spool: IO[bytes], progress: Progress) -> FramesFolder | Recording:
    return Recording(source, spool, progress) if _is_recording(source) else FramesFolder(source)


def _is_new(
    episode: Episode, truth: Array | None, store: Store | None, name: str, source: Path
) -> bool:
    if store is None:
        return True
    # Its name depends on which folder above it was given.
    parts = Path(os.path.normpath(source.absolute())).parts
    taken = store.names_taken()
    for count in range(1, len(parts)):
        alias = unicodedata.normalize("NFC", joined(Path(*parts[-count:])))
        there = alias in taken and store.episode_folder(alias).exists()
        if there and _is_stored(episode, truth, store, alias):
            return False
    if name not in taken:
        return True
    if not store.episode_folder(name).exists():
        left = next(each for part in BY_EPISODE if (each := store.path / part / name).exists())
        raise InputError(f"{left}: left from a deleted episode of this name; delete it too")
    if not _is_stored(episode, truth, store, name):
        raise InputError(f"{source}: the store has a different episode called {name!r}; rename it")
    return False


def _is_stored(episode: Episode, truth: Array | None, store: Store, name: str) -> bool:
    record = store.record(name)
    camera = CameraRecord.of(episode.frames[0].calibration)
    given = camera, episode.actions, episode.frame_names
    return (record.camera, record.actions, record.frame_names) == given and all(
        record.checksums.get(key) == [groups.checksum(image) for image in images]
        for key, images in episode_arrays(episode, truth).items()
    )
