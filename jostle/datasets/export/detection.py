"""What COCO and YOLO share: blanked images by split, with depth and cameras beside them."""

from collections.abc import Iterator

from jostle.core.arrays import LabelImage
from jostle.datasets import images
from jostle.datasets.export.format import BLANKED, SPLITS, ExportFormat, blanked
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split


class DetectionFormat(ExportFormat):
    unsure = BLANKED

    def write_images(self, episode: LabeledEpisode) -> Iterator[tuple[int, str, LabelImage] | None]:
        """Yields each frame's index, the stem of its files and its ids; None if it is left out."""
        name, split = self.name(episode.name), SPLITS[episode.record.split]
        self.write_camera(episode, "cameras", f"{name}.json")
        for index, labeled in enumerate(map(blanked, episode)):
            if labeled is None:
                yield None
                continue
            stem, frame = f"{name}_{index:05d}", labeled.frame
            images.write_image(self.file("images", split, f"{stem}.png"), frame.color)
            images.write_image(self.file("depth", split, f"{stem}.png"), frame.depth_units())
            yield index, stem, labeled.ids

    def finish(self, names: dict[Split, list[str]]) -> None:
        for split in SPLITS.values():
            for part in ("images", "depth"):
                (self.folder / part / split).mkdir(parents=True, exist_ok=True)
