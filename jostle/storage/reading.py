"""An episode with one version of its labels, read a frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jostle.core.arrays import Array
from jostle.core.frame import Frame, LabeledFrame
from jostle.storage.records import EpisodeRecord, LabelsRecord, Split
from jostle.storage.store import Store
from jostle.storage.zarr.arrays import read_images


@dataclass(frozen=True, eq=False)
class LabeledEpisode:
    name: str
    record: EpisodeRecord
    labels: LabelsRecord
    version: int
    _folder: Path
    _labels_folder: Path

    @classmethod
    def open(cls, store: Store, name: str, split: Split | None = None) -> Self:
        """Open an episode with the labels that are newest now, whatever is added later.

        `split`, from `Store.splits`, takes the place of the recorded one.
        """
        version = max(store.label_versions(name), default=0)
        records = store.record(name).in_split(split), store.labels_record(name, version)
        folders = store.episode_folder(name), store.labels_folder(name, version)
        return cls(name, *records, version, *folders)

    def __len__(self) -> int:
        return len(self.record.frame_names)

    def __iter__(self) -> Iterator[LabeledFrame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> LabeledFrame:
        color, units, *labels = (self.image(k, index) for k in ("color", "depth", "ids", "unsure"))
        camera, time = self.record.camera.calibration(), self.record.frame_times[index]
        return LabeledFrame(Frame(color, camera.depth_from_units(units), camera, time), *labels)

    def image(self, key: str, index: int) -> Array:
        if key in self.labels.checksums:
            folder, checksums = self._labels_folder, self.labels.checksums
        else:
            folder, checksums = self._folder, self.record.checksums
        return read_images(folder / key, checksums[key], [index])[0]
