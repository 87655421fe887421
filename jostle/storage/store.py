"""A store: one folder that holds episodes, their labels, and models."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout
from natsort import natsorted

from jostle.core.episode import Episode, EpisodeLabels, LabelStream
from jostle.core.errors import InputError, StoreError, StoreRefused
from jostle.core.frame import Frame
from jostle.storage.commit import staged, sync
from jostle.storage.disk_space import PARTS, keep_newest
from jostle.storage.duplicates import without_leaks
from jostle.storage.episode_arrays import StoredEpisode, Truth, split_into_arrays
from jostle.storage.index import Index, Summary
from jostle.storage.ledger import NAMELESS, Entry, Ledger
from jostle.storage.models.registry import Registry
from jostle.storage.records import (
    FORMAT_VERSION,
    EpisodeRecord,
    LabelsRecord,
    Seconds,
    Split,
)
from jostle.storage.zarr import groups
from jostle.storage.zarr.arrays import ArrayWriter, read_images

_EXCLUSIVE_WAIT_S = 5
_CONFIGS_KEPT = 100
BY_EPISODE = "episodes", "labels", "excluded"
"""The members of these groups are named after episodes."""


@contextmanager
def skipping_damage() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        logging.getLogger(__name__).warning("Left out: %s", error)


def split_of(number: int) -> Split:
    """Hold out every fourth episode, from the second, so that two are enough to fine-tune."""
    return "validation" if number % 4 == 1 else "train"


def check_name(name: str) -> None:
    """Refuse what cannot be both a folder's name and a Zarr node's."""
    reserved = name in ("", groups.METADATA) or name.startswith(groups.NOT_MEMBERS)
    if reserved or not name.isprintable() or {"/", "\\"} & set(name) or len(name.encode()) > 200:
        raise InputError(
            f"{name!r} cannot name an episode: use up to 200 bytes of printable text, "
            "with no slash and no leading '.', '@' or '__'"
        )


class Store:
    """Any number of processes may use a store at once, and any of them may be killed."""

    def __init__(self, path: Path) -> None:
        """Open a store that exists."""
        self.path = path.absolute()
        self.check_format()
        for link in (self.path / part for part in PARTS):
            if link.is_symlink() and not link.exists():
                raise StoreRefused(f"{link}: its target {link.readlink()} is gone; is it mounted?")
        self.work = self.path / "work"
        """This folder holds locks, logs, saved configs and unfinished writes, but no data."""
        self.ledger = Ledger(self.path, self.work, self._past_entries)
        self.models = Registry(self.path, self.lock("models"), self.ledger, self.staged)
        self._index = Index(self.path / "episodes", self.work)

    def check_format(self) -> None:
        """Refuse a store that is gone, or that a newer release has taken over meanwhile."""
        groups.read_root(self.path)

    @classmethod
    def create(cls, path: Path) -> Self:
        """Open the store, after making it if the folder is new or empty."""
        if path.is_file():
            raise InputError(f"{path}: a store is a folder, and this is a file")
        path.mkdir(parents=True, exist_ok=True)
        names = [child.name for child in path.iterdir() if not child.name.startswith(".")]
        if groups.METADATA not in names:
            prepared = {part for part in PARTS if _is_empty_folder(path / part)}
            if set(names) - prepared - {"lost+found", "Thumbs.db", "desktop.ini"}:
                raise InputError(f"{path}: not a store, and not empty; choose a new folder")
            groups.write_group(path, {"jostle_format": FORMAT_VERSION})
            sync(path.absolute().parent)
        store = cls(path)
        for name in PARTS:
            groups.ensure_group(path / name)
        store.models.current()
        return store

    def lock(self, name: str) -> FileLock:
        """Give a lock that all users of the store share. The system frees it if its holder dies."""
        return FileLock(self.work / f"{name}.lock")

    def exclusive(self, role: str) -> AbstractContextManager[object]:
        """Hold a role that only one process may have. A holder just killed gets time to go."""
        try:
            return self.lock(role).acquire(timeout=_EXCLUSIVE_WAIT_S)
        except Timeout as error:
            raise StoreRefused(f"{self.path}: another {role} is using this store") from error

    def check_apart(self, folder: Path, *others: str) -> None:
        """Refuse a folder for other files that lies among the data, or in these other groups."""
        for part in (*BY_EPISODE, "models", "choices", *others):
            if folder.resolve().is_relative_to((self.path / part).resolve()):
                raise InputError(f"{folder}: the store's {part}/ is not for this; give another")

    def save_config(self, text: str) -> Path:
        path = self.work / time.strftime("configs/%Y%m%d-%H%M%S.yaml")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        keep_newest(path.parent, _CONFIGS_KEPT)
        return path

    def staged(self) -> AbstractContextManager[Path]:
        """Give an empty folder in which to build a group. Every write of data begins here."""
        if groups.read_root(self.path)["jostle_format"] < FORMAT_VERSION:
            self._migrate()
        return staged(self.work / "staging")

    def _migrate(self) -> None:
        """Bring the store to this release's format, so that older releases refuse it.

        They would overlook choices (format 2), exclusions (3), and poses, the robot's pixels and
        repeats (4). No data has to be rewritten.
        """
        with self.models.lock:  # Every release holds this one while it changes the root.
            root = groups.read_root(self.path)
            groups.write_group(self.path, root | {"jostle_format": FORMAT_VERSION})

    def episodes(self) -> list[str]:
        return natsorted(groups.children(self.path / "episodes"))

    def names_taken(self) -> set[str]:
        """List the episodes, and deleted ones that left anything for a new one to inherit."""
        return {name for part in BY_EPISODE for name in groups.children(self.path / part)}

    def excluded(self) -> set[str]:
        return set(groups.children(self.path / "excluded"))

    def next_number(self) -> int:
        """Number the next episode. Deleted ones keep their numbers, so that none is used twice."""
        if known := self._index.count():
            return known
        listed = {entry[1] for entry in self.ledger.entries() if entry[0] == "episodes"}
        after = (each.number + 1 for each in self.summaries().values())
        return max([len(self.names_taken() | listed), *after])

    def _past_entries(self) -> Iterator[Entry]:
        """Yield what the index and the numbering show to have been in a store with no ledger."""
        numbers = self._index.numbers() | {name: s.number for name, s in self.summaries().items()}
        names, given = self.names_taken() | numbers.keys(), max(numbers.values(), default=-1) + 1
        yield from (("episodes", name) for name in names)
        yield from ((NAMELESS, str(i)) for i in range(given - len(names)))
        for name in names:
            newest = max(self.label_versions(name), default=0)
            yield from (("labels", name, f"v{version}") for version in range(1, newest))

    def summaries(self) -> dict[str, Summary]:
        """Summarise the episodes, oldest first. This is quick, and does not prove them intact.

        Their `split` is the one that counts. A record's may put a copy of a frame in the other.
        """
        names = groups.children(self.path / "episodes")
        return without_leaks(self._index.summaries(names, self.record))

    def splits(self) -> dict[str, Split]:
        return {name: summary.split for name, summary in self.summaries().items()}

    def episode_folder(self, name: str) -> Path:
        return self.path / "episodes" / name

    def record(self, name: str) -> EpisodeRecord:
        return groups.read_record(self.episode_folder(name), EpisodeRecord)

    def intact_records(self, names: Sequence[str]) -> dict[str, EpisodeRecord]:
        """Read episodes' records, oldest first. A damaged one is logged and left out."""
        records = {}
        for name in names:
            with skipping_damage():
                records[name] = self.record(name)
        return dict(sorted(records.items(), key=lambda item: item[1].number))

    def add_episode(
        self,
        episode: Episode,
        name: str | None = None,
        model: str | None = None,
        truth: Truth | None = None,
        fault: str | None = None,
        seconds: Seconds | None = None,
        held_out: bool | None = None,
        stepped: Callable[[float], None] = lambda _: None,
    ) -> str:
        """Commit an episode under `name`, or under the next free one. Returns its name.

        `truth` is each frame's true ids. Only `jostle.storage.truth` reads them back.
        `held_out` decides its split, whatever its number. `stepped` hears the share written.
        """
        if name is not None:
            check_name(name)
        with self.staged() as folder:
            writer = ArrayWriter(folder, len(episode.frames))
            capture = split_into_arrays(episode, truth, writer.add, stepped)
            checksums = writer.finish()
            with self.lock("episodes"):
                number = self.next_number()
                if name and self._is_taken(name):
                    raise InputError(f"the store already has an episode called {name!r}")
                numbered = (f"episode-{each:06d}" for each in count(number))
                name = name or next(free for free in numbered if not self._is_taken(free))
                is_held_out = split_of(number) == "validation" if held_out is None else held_out
                record = EpisodeRecord(
                    number=number,
                    split="validation" if is_held_out else "train",
                    created=time.time(),
                    frame_names=episode.frame_names,
                    frame_times=capture.times,
                    camera=capture.camera,
                    actions=episode.actions,
                    workspace=episode.workspace,
                    model=model,
                    fault=fault,
                    seconds=seconds,
                    checksums=checksums,
                )
                groups.write_record(folder, record)
                self._index.add({name: Summary.of(record)})
                self.ledger.publish(folder, self.episode_folder(name))
                self._index.keep_count(number + 1)
        return name

    def _is_taken(self, name: str) -> bool:
        return any((self.path / part / name).exists() for part in BY_EPISODE)

    def open_episode(self, name: str) -> StoredEpisode:
        return StoredEpisode(self.episode_folder(name), self.record(name))

    def read_frames(self, name: str, frames: Sequence[int] | None = None) -> tuple[Frame, ...]:
        """Read an episode's frames with these indices, or all, into memory."""
        stored = self.open_episode(name)
        return tuple(stored.episode().frames if frames is None else map(stored.frame, frames))

    def read_episode(self, name: str) -> Episode:
        """Read an episode's record. Each frame is read, and checked, when it is asked for."""
        return self.open_episode(name).episode()

    def label_versions(self, name: str) -> list[int]:
        """List an episode's label versions, oldest first. An unlabelled one has none."""
        members = groups.children(f"{self.path}/labels/{name}")
        return sorted(int(member[1:]) for member in members if member[1:].isdecimal())

    def labeled(self) -> list[str]:
        return [name for name in self.episodes() if self.label_versions(name)]

    def usable(self, split: Split) -> list[str]:
        """List the labelled episodes of a split that are not excluded, oldest first."""
        excluded = self.excluded()
        return [
            name
            for name, summary in self.summaries().items()
            if summary.split == split and name not in excluded and self.label_versions(name)
        ]

    def unlabeled(self) -> list[str]:
        return [name for name in self.episodes() if not self.label_versions(name)]

    def add_labels(
        self, name: str, labels: EpisodeLabels | LabelStream, model: str, settings: dict[str, Any]
    ) -> int:
        """Commit labels as the episode's next version, and return that version."""
        stream = labels if isinstance(labels, LabelStream) else labels.stream()
        with self.staged() as folder:
            writer = ArrayWriter(folder, stream.shape[0])
            for _, (ids, unsure) in zip(range(stream.shape[0]), stream.frames(), strict=True):
                writer.add("ids", ids.astype(np.uint16, copy=False))
                writer.add("unsure", unsure.astype(bool, copy=False))
            record = LabelsRecord(
                created=time.time(),
                model=model,
                settings=settings,
                instances=labels.instances,
                fault=labels.fault,
                checked=True,
                repeats=labels.repeats,
                checksums=writer.finish(),
            )
            groups.write_record(folder, record)
            with self.lock("labels"):
                version = max(self.label_versions(name), default=0) + 1
                self.ledger.publish(folder, self.path / "labels" / name / f"v{version}")
        return version

    def labels_folder(self, name: str, version: int | None = None) -> Path:
        """Locate an episode's labels of that version, or the newest."""
        version = version or max(self.label_versions(name), default=None)
        if version is None:
            raise StoreError(f"{name}: not labelled yet; run `jostle label`")
        return self.path / "labels" / name / f"v{version}"

    def labels_record(self, name: str, version: int | None = None) -> LabelsRecord:
        return groups.read_record(self.labels_folder(name, version), LabelsRecord)

    def read_labels(
        self, name: str, version: int | None = None, frames: Sequence[int] | None = None
    ) -> EpisodeLabels:
        """Read an episode's labels of that version, or the newest, into memory.

        With `frames`, only those are read, and `repeats` counts among them.
        """
        folder = self.labels_folder(name, version)
        record = groups.read_record(folder, LabelsRecord)
        ids, unsure = (
            read_images(folder / key, record.checksums[key], frames) for key in ("ids", "unsure")
        )
        repeats = record.repeats
        if frames is not None:
            repeats = tuple(np.flatnonzero(np.isin(frames, repeats)).tolist())
        return EpisodeLabels(ids, unsure, record.instances, record.fault, repeats)


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())
