"""YOLO-seg: a text file an image, with one polygon an object."""

from collections.abc import Iterator, Sequence

from scipy import ndimage

from jostle.core.arrays import LabelImage
from jostle.datasets.export.detection import DetectionFormat
from jostle.datasets.export.format import SPLITS
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split
from jostle.vision.polygons import polygon_of

_INTO_PIXEL = 0.45
"""Trainers cut a corner's fraction off, and fill the outline's own pixels too. Just short of the
pixel's centre, that gives the very mask, and so does rounding."""

# With no `path`, Ultralytics looks beside this file. A relative one would lead to its own folder.
_DATA = "train: images/train\nval: images/val\nnames:\n  0: object\n"


class Yolo(DetectionFormat):
    def members(self, names: Sequence[str]) -> list[str]:
        return ["images", "depth", "cameras", "labels", "data.yaml"]

    def write(self, episode: LabeledEpisode) -> Iterator[int | None]:
        for written in self.write_images(episode):
            if written is None:
                yield None
                continue
            _, stem, ids = written
            lines = list(label_lines(ids))
            file = self.file("labels", SPLITS[episode.record.split], f"{stem}.txt")
            file.write_text("".join(lines))
            yield len(lines)

    def finish(self, names: dict[Split, list[str]]) -> None:
        super().finish(names)
        for split in SPLITS.values():
            (self.folder / "labels" / split).mkdir(parents=True, exist_ok=True)
        self.file("data.yaml").write_text(_DATA)


def label_lines(ids: LabelImage) -> Iterator[str]:
    """In the order of the ids."""
    for label, box in enumerate(ndimage.find_objects(ids), start=1):
        if box is not None:
            corners = polygon_of(ids[box] == label) + (box[1].start, box[0].start)  # noqa: RUF005
            shares = (corners + _INTO_PIXEL) / ids.shape[::-1]
            yield f"0 {' '.join(f'{each:.6f}' for each in shares.ravel().tolist())}\n"
