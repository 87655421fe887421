"""An episode with one version of its labels, read a frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jostle.core.arrays import Array
from jostle.core.frame import LabeledFrame
from jostle.storage.episode_arrays import StoredEpisode
from jostle.storage.records import EpisodeRecord, LabelsRecord, Split
from jostle.storage.store import Store
from jostle.storage.zarr.arrays import read_image


@dataclass(frozen=True, eq=False)
class LabeledEpisode:
    name: str
    stored: StoredEpisode
    labels: LabelsRecord
    version: int
    _labels_folder: Path

    @classmethod
    def open(
        cls, store: Store, name: str, split: Split | None = None, version: int | None = None
    ) -> Self:
        """Open an episode with that version of its labels, or the one that is newest now.

        `split`, from `Store.splits`, takes the place of the recorded one.
        """
        version = version or max(store.label_versions(name), default=0)
        stored = StoredEpisode(store.episode_folder(name), store.record(name).in_split(split))
        labels = store.labels_record(name, version)
        return cls(name, stored, labels, version, store.labels_folder(name, version))

    @property
    def record(self) -> EpisodeRecord:
        return self.stored.record

    def __len__(self) -> int:
        return len(self.record.frame_names)

    def __iter__(self) -> Iterator[LabeledFrame]:
        return map(self.frame, range(len(self)))

    def distinct(self) -> list[int]:
        """List the indices of the frames that repeat no earlier one."""
        return sorted(set(range(len(self))).difference(self.labels.repeats))

    def frame(self, index: int) -> LabeledFrame:
        frame = self.stored.frame(index)
        return LabeledFrame(frame, self.image("ids", index), self.image("unsure", index))

    def image(self, key: str, index: int) -> Array:
        if key in self.labels.checksums:
            return read_image(self._labels_folder / key, self.labels.checksums[key], index)
        return self.stored.image(key, index)
