"""Which sources of an import are new, and which split the frames that they share decide."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jostle.core.actions import Action
from jostle.core.arrays import Array
from jostle.core.errors import InputError, StoreError
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.datasets.read.recordings import Recording
from jostle.storage.duplicates import images_of, overlapping
from jostle.storage.episode_arrays import split_into_arrays
from jostle.storage.index import fingerprints_of
from jostle.storage.records import CameraRecord, EpisodeRecord
from jostle.storage.store import BY_EPISODE, Store
from jostle.storage.zarr.arrays import checksum


@dataclass(frozen=True)
class _Source:
    path: Path
    camera: CameraRecord
    actions: tuple[Action, ...]
    checksums: dict[str, list[int]]
    images: dict[bytes, tuple[str, int]]
    """This maps each image's digest to its array and checksum. It leaves out blank images, which
    unrelated sequences have in common."""
    held_out: bool

    def repeats(self, other: _Source | EpisodeRecord, may_lack_truth: bool) -> bool:
        """Tell whether the source has the other's contents, whatever its frames are called."""
        keys = {"color", "depth", "poses", *(self.checksums if may_lack_truth else ["truth"])}
        same_frames = all(self.checksums.get(key) == other.checksums.get(key) for key in keys)
        return same_frames and (self.camera, self.actions) == (other.camera, other.actions)


def _digest(image: Array) -> bytes:
    return hashlib.sha1(np.ascontiguousarray(image).data, usedforsecurity=False).digest()


class ImportPlan:
    def __init__(self, store: Store | None) -> None:
        self._store, self._stored = store, store.summaries() if store else {}
        self._taken = store.names_taken() if store else set()
        self._sources: dict[Path, _Source] = {}
        self._new: dict[str, _Source] = {}
        self.repeats: dict[str, str] = {}
        """This maps each source that adds nothing to the episode that it repeats."""

    def consider(
        self,
        name: str,
        path: Path,
        opened: FramesFolder | Recording,
        stepped: Callable[[float], None],
    ) -> bool:
        """Read a source through, tell whether it is new, and refuse a new one whose name is taken.

        `stepped` hears the share that has been read.
        """
        checksums: dict[str, list[int]] = defaultdict(list)
        images = {}

        def take(key: str, image: Array) -> None:
            checksums[key].append(checksum(image))
            if key in ("color", "depth") and (image != image[0, 0]).any():
                images[_digest(image)] = key, checksums[key][-1]

        episode = opened.episode()
        camera = split_into_arrays(episode, opened.true_ids(), take, stepped).camera
        source = _Source(path, camera, episode.actions, dict(checksums), images, opened.held_out)
        self._sources[path] = source
        if original := self._original(name, source, opened.self_labeled):
            self.repeats[name] = original
            return False
        self._check_free(name, path)
        self._new[name] = source
        return True

    def splits(self) -> tuple[dict[str, bool], dict[str, str]]:
        """Tell whether each new episode is held out, where its number does not decide that;
        and for each that shares frames with an earlier one, the first of those.
        """
        wanted = defaultdict(set)
        for source in self._sources.values():
            for digest, image in source.images.items():
                wanted[image].add(digest)
        contents: dict[str | Path, set[bytes]] = {
            name: self._stored_digests(name, wanted) for name in self._stored
        }
        contents |= {path: set(source.images) for path, source in self._sources.items()}
        held_out = {name: True for name, source in self._new.items() if source.held_out}
        shares: dict[str, str] = {}
        for group in overlapping(contents):
            stored = [name for name in self._stored if name in group]
            new = [name for name, source in self._new.items() if source.path in group]
            if (decided := self._decided(group, stored, new)) is not None:
                held_out |= dict.fromkeys(new, decided)
            first = next(iter(stored + new), None)
            shares |= {name: first for name in new if first and name != first}
        return held_out, shares

    def _stored_digests(self, name: str, wanted: dict[tuple[str, int], set[bytes]]) -> set[bytes]:
        """Read the digests of a stored episode's images whose checksums a source has too.

        Two long videos are likely to have a 32-bit checksum in common by chance. Only where the
        episode is damaged does the checksum alone decide.
        """
        if not (alike := images_of(self._stored[name].fingerprints) & wanted.keys()):
            return set()
        assert self._store is not None
        try:
            stored = self._store.open_episode(name)
            return {
                _digest(stored.image(key, index))
                for key in ("color", "depth")
                for index, each in enumerate(stored.record.checksums[key])
                if (key, each) in alike
            }
        except StoreError:
            return {digest for image in alike for digest in wanted[image]}

    def _decided(self, group: set[str | Path], stored: list[str], new: list[str]) -> bool | None:
        """Tell whether a group that shares frames is held out. None if nothing says so yet."""
        training = [name for name in stored if self._stored[name].split == "train"]
        validation = [name for name in stored if name not in training]
        tests = [path for path, each in self._sources.items() if each.held_out and path in group]
        if training and tests:
            raise InputError(
                f"{tests[0]}: it is for testing only, but shares frames with the training episode "
                f"{training[0]!r}; import it into another store"
            )
        if training and validation and new:
            raise InputError(
                f"{self._new[new[0]].path}: it shares frames with both the training episode "
                f"{training[0]!r} and the held-out {validation[0]!r}; leave out those of one"
            )
        return not training if stored or tests else None

    def _original(self, name: str, source: _Source, self_labeled: bool) -> str | None:
        frames = fingerprints_of(source.checksums)
        alike = [each for each in self._stored if self._stored[each].fingerprints == frames]
        records = self._store.intact_records(alike) if self._store else {}
        others: dict[str, _Source | EpisodeRecord] = {**records, **self._new}
        found = [
            each for each in others if source.repeats(others[each], self_labeled or each == name)
        ]
        return name if name in found else next(iter(found), None)

    def _check_free(self, name: str, path: Path) -> None:
        if self._store is None or name not in self._taken:
            return
        if not self._store.episode_folder(name).exists():
            folders = (self._store.path / part / name for part in BY_EPISODE)
            left = next(folder for folder in folders if folder.exists())
            raise InputError(f"{left}: left from a deleted episode of this name; delete it too")
        self._store.record(name)  # If it is damaged, that is the cause to name.
        raise InputError(f"{path}: the store has a different episode called {name!r}; rename it")
