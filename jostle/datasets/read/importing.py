"""`jostle import`: frames folders and recordings become episodes."""

import os
import unicodedata
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.datasets.export.card import FILES as CARD_FILES
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.datasets.read.import_plan import ImportPlan
from jostle.datasets.read.layouts.detection import joined, sequences_in, walk
from jostle.datasets.read.recordings import Recording
from jostle.datasets.read.spool import Spool
from jostle.drivers.realsense.files import SUFFIXES
from jostle.storage.store import Store, check_name
from jostle.storage.zarr import groups

_STRAYS = {*CARD_FILES, "thumbs.db", "desktop.ini", ".ds_store"}
"""What `jostle import STORE FOLDER/*` may take along."""


@dataclass(frozen=True)
class Imported:
    added: list[str]
    repeats: dict[str, str]
    """This maps each source that added nothing to the episode that it repeats."""
    shares: dict[str, str]
    """This maps a new episode to another whose split it has, because they share frames."""
    self_labeled: list[str]
    """The sources of these new episodes have labels that Jostle made, which are no truth."""
    passed_over: list[Path]
    """These recordings lie in a folder that was given, and were not given themselves."""


def import_sources(
    path: Path, sources: list[Path], progress: Progress = silent, video: bool = False
) -> Imported:
    """Add each source that the store lacks. With `video`, a recording keeps all its frames.

    Every source is read through before anything is written, so a bad one changes nothing.
    """
    plan = ImportPlan(Store(path) if groups.is_group(path) else None)
    named: dict[str, Path] = {}
    seen = set()
    for name, source in chain.from_iterable(map(_episodes_in, sources)):
        check_name(name := unicodedata.normalize("NFC", name))
        if (place := os.path.normpath(source.absolute())) in seen:
            continue
        seen.add(place)
        if named.setdefault(name, source).resolve() != source.resolve():
            raise InputError(f"{named[name]} and {source}: two sources with one name")

    with closing(Spool(path)) as spool:
        new = {}
        for done, (name, source) in enumerate(named.items()):
            recorded = _is_recording(source)
            opened = Recording(source, spool, progress, video) if recorded else FramesFolder(source)
            if plan.consider(name, source, opened, _part(progress, "checking", done, len(named))):
                new[name] = opened
        for_testing, shares = plan.splits()

        store = Store.create(path)
        for done, (name, opened) in enumerate(new.items()):
            forced = for_testing.get(name)
            if forced is None and name in shares:
                forced = store.record(shares[name]).split == "validation"
            episode, stepped = opened.episode(), _part(progress, "importing", done, len(new))
            store.add_episode(
                episode, name, truth=opened.true_ids(), held_out=forced, stepped=stepped
            )
    own = [name for name, each in new.items() if each.self_labeled]
    given = {source.resolve() for source in sources}
    recordings = (file for source in sources if source.is_dir() for file in _recordings_in(source))
    passed_over = [file for file in dict.fromkeys(recordings) if file.resolve() not in given]
    return Imported(list(new), plan.repeats, shares, own, passed_over)


def _part(progress: Progress, stage: str, done: int, parts: int) -> Callable[[float], None]:
    """Show the share that is done of a stage's next part as a share of the whole stage."""
    return lambda share: progress(stage, (done + share) / parts)


def _episodes_in(source: Path) -> list[tuple[str, Path]]:
    """List a source's episodes with their names. A tree stands for the sequences in it."""
    given = Path(os.path.normpath(source.absolute()))  # Not resolved: a link keeps its own name.
    if _is_recording(source):
        return [(given.stem, source)]
    if source.is_file():
        if source.name.casefold() in _STRAYS:
            return []
        raise InputError(f"{source}: not a frames folder, nor a {' or '.join(SUFFIXES)} recording")
    has_frames = any(is_sequence for _, is_sequence in walk(source))
    if not has_frames and (recordings := _recordings_in(source)):
        raise InputError(f"{source}: holds only recordings; give each, such as {recordings[0]}")
    return [(joined(below) or given.name, source / below) for below in sequences_in(source)]


def _recordings_in(tree: Path) -> list[Path]:
    """List a tree's recordings. None is imported: a bag is often the source of the frames."""
    files = (file for below, _ in walk(tree) for file in sorted((tree / below).glob("[!.]*")))
    return list(filter(_is_recording, files))


def _is_recording(source: Path) -> bool:
    return source.suffix.lower() in SUFFIXES and not source.is_dir()
