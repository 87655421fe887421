"""YOLO-seg: a text file an image, with one polygon an object."""

from collections.abc import Iterator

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
    members = "images", "depth", "cameras", "labels", "data.yaml"

    def annotate(self, episode: LabeledEpisode, index: int, stem: str, ids: LabelImage) -> int:
        lines = list(label_lines(ids))
        self.file("labels", SPLITS[episode.record.split], f"{stem}.txt").write_text("".join(lines))
        return len(lines)

    def finish(self, names: dict[Split, list[str]]) -> None:
        super().finish(names)
        self.file("data.yaml").write_text(_DATA)


def label_lines(ids: LabelImage) -> Iterator[str]:
    """Yield a YOLO line for each object, in the order of the ids."""
    for label, box in enumerate(ndimage.find_objects(ids), start=1):
        if box is not None:
            corners = polygon_of(ids[box] == label) + (box[1].start, box[0].start)  # noqa: RUF005
            shares = (corners + _INTO_PIXEL) / ids.shape[::-1]
            yield f"0 {' '.join(f'{each:.6f}' for each in shares.ravel().tolist())}\n"
