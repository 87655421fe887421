"""DAVIS video object segmentation: a sequence an episode, whose objects keep their ids."""

from collections.abc import Iterator

import numpy as np

from jostle.core.arrays import Array
from jostle.datasets import images
from jostle.datasets.export.format import MARK, SPLITS, ExportFormat
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split
from jostle.vision.blanking import Blanking, paint_over
from jostle.vision.masks import present

VOID = 255
_RESOLUTION = "480p"
"""Loaders look in this folder. It is only a name: frames keep their size."""


class Davis(ExportFormat):
    unsure = (
        "Unsure pixels have the id 255, which is void in DAVIS. Some trainers take that for "
        "background, so but for thin edges they are also painted grey, with no depth."
    )
    members = "JPEGImages", "Annotations", "Depth", "Cameras", "ImageSets"

    def write(self, episode: LabeledEpisode) -> Iterator[int]:
        name, short = self.name(episode.name), _short_ids(episode)
        sequence = _RESOLUTION, name
        self.write_camera(episode, "Cameras", f"{name}.json")
        for index, labeled in enumerate(episode):
            stem, frame, ids = f"{index:05d}", labeled.frame, short[labeled.ids]
            ids[labeled.unsure] = VOID
            blank = Blanking.of(labeled.ids, labeled.unsure).blank & labeled.unsure
            paint_over(frame, blank)
            images.write_image(self.file("JPEGImages", *sequence, f"{stem}.jpg"), frame.color)
            images.write_image(self.file("Depth", name, f"{stem}.png"), frame.depth_units())
            annotation = self.file("Annotations", *sequence, f"{stem}.png")
            images.write_palette_label(annotation, ids, pnginfo=MARK)
            yield len(set(present(ids)) - {VOID})

    def finish(self, names: dict[Split, list[str]]) -> None:
        for split, short in SPLITS.items():
            lines = "".join(f"{self.name(name)}\n" for name in names[split])
            self.file("ImageSets", "2017", f"{short}.txt").write_text(lines)


def _short_ids(episode: LabeledEpisode) -> Array:
    """Map each id to 8 bits: itself if all fit, else counting up. Any after 254 are void."""
    used = sorted({i for t in range(len(episode)) for i in present(episode.image("ids", t))})
    short = np.arange(max(used, default=0) + 1)
    if len(short) > VOID:
        short[used] = np.arange(1, len(used) + 1)
    return short.clip(max=VOID).astype(np.uint8)
