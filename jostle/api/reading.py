"""Open a store or a folder of frames, to read it."""

import operator
import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from jostle.core.episode import Episode, EpisodeLabels
from jostle.core.errors import InputError
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.records import Split
from jostle.storage.store import Store


class StoreReader:
    """A reader changes no data, and may be used while a run adds to the store."""

    def __init__(self, store: Store) -> None:
        self._store, self.path = store, store.path

    def episodes(self, split: Split | None = None) -> list[str]:
        """List all episodes, or those of a split that are labelled and not excluded."""
        if split is None:
            return self._store.episodes()
        if split not in get_args(Split):
            raise InputError(f"{split!r} is no split: give {' or '.join(get_args(Split))}")
        return self._store.usable(split)

    def read_episode(self, name: str) -> Episode:
        """Open an episode. Each of its frames is read from disk when it is asked for."""
        return self._store.read_episode(self._checked(name))

    def read_labels(
        self, name: str, version: int | None = None, frames: Sequence[int] | None = None
    ) -> EpisodeLabels:
        """Read an episode's newest labels, or that version, for all frames or these indices."""
        versions = self._store.label_versions(self._checked(name))
        if version is not None and version not in versions:
            raise InputError(f"{name}: its label versions are {versions}, and not {version!r}")
        if frames is not None:
            indices = range(len(self._store.record(name).frame_names))
            try:
                frames = [indices[operator.index(each)] for each in frames]
            except (IndexError, TypeError) as error:
                raise InputError(
                    f"{name}: give a list or range of frames from 0 to {len(indices) - 1}"
                ) from error
        return self._store.read_labels(name, version, frames)

    def _checked(self, name: str) -> str:
        folder = self._store.episode_folder(name)
        if folder.name != name or name == ".." or not folder.is_dir():
            raise InputError(f"{self.path}: no episode is called {name!r}")
        return name

    def __repr__(self) -> str:
        return f"jostle.open_store({str(self.path)!r})"


def open_store(path: str | os.PathLike[str]) -> StoreReader:
    return StoreReader(Store(Path(path)))


def read_frames(folder: str | os.PathLike[str]) -> Episode:
    """Read a frames folder, or one sequence of OSD, OCID or MSMFormer's pushing set."""
    return FramesFolder(Path(folder)).episode()
