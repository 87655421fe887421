"""What COCO and YOLO share: blanked images by split, with depth and cameras beside them."""

from abc import abstractmethod
from collections.abc import Iterator

from jostle.core.arrays import LabelImage
from jostle.datasets import images
from jostle.datasets.export.format import BLANKED, SPLITS, ExportFormat, blanked
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split


class DetectionFormat(ExportFormat):
    unsure = BLANKED

    def write(self, episode: LabeledEpisode) -> Iterator[int | None]:
        name, split = self.name(episode.name), SPLITS[episode.record.split]
        self.write_camera(episode, "cameras", f"{name}.json")
        for index, labeled in enumerate(map(blanked, episode)):
            if labeled is None:
                yield None
                continue
            stem, frame = f"{name}_{index:05d}", labeled.frame
            images.write_image(self.file("images", split, f"{stem}.png"), frame.color)
            images.write_image(self.file("depth", split, f"{stem}.png"), frame.depth_units())
            yield self.annotate(episode, index, stem, labeled.ids)

    @abstractmethod
    def annotate(self, episode: LabeledEpisode, index: int, stem: str, ids: LabelImage) -> int:
        """Write the objects of the frame whose files are named `stem`, and return their count."""

    def finish(self, names: dict[Split, list[str]]) -> None:
        for split in SPLITS.values():
            for part in {"images", "depth", "labels"} & set(self.members):
                (self.folder / part / split).mkdir(parents=True, exist_ok=True)
