"""COCO instance segmentation, with masks as compressed RLE."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, TextIO

from jostle.core.arrays import LabelImage
from jostle.datasets.coco_annotations import CATEGORIES, annotations_of
from jostle.datasets.export.detection import DetectionFormat
from jostle.datasets.export.format import SPLITS
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split

_PIECES = ".pieces"
"""This folder holds a line an image until the end, so memory does not grow with the data set."""


class Coco(DetectionFormat):
    members = "images", "depth", "cameras", "annotations"

    def annotate(self, episode: LabeledEpisode, index: int, stem: str, ids: LabelImage) -> int:
        image = {
            "episode": episode.name,
            "camera": episode.record.camera.model_dump(exclude={"T_world_camera"}),
            "file_name": f"{stem}.png",
            "height": ids.shape[0],
            "width": ids.shape[1],
            "frame": episode.record.frame_names[index],
        }
        annotations = annotations_of(ids)
        with self.file(_PIECES, self.name(episode.name)).open("a") as pieces:
            print(json.dumps([image, annotations]), file=pieces)
        return len(annotations)

    def finish(self, names: dict[Split, list[str]]) -> None:
        super().finish(names)
        info = {
            "description": "Labelled by a robot with Jostle: see datacard.md",
            "date_created": time.strftime("%Y-%m-%d"),
        }
        head = json.dumps({"info": info, "licenses": [], "categories": CATEGORIES})
        first, numbers = 1, count(1)
        for split, short in SPLITS.items():
            with self.file("annotations", f"instances_{short}.json").open("w") as file:
                file.write(head.removesuffix("}"))
                pieces = enumerate(self._pieces(names[split]), first)
                images = _write_list(file, "images", ({"id": i} | each for i, (each, _) in pieces))
                annotations = (
                    {"id": next(numbers), "image_id": i} | each
                    for i, (_, of_image) in enumerate(self._pieces(names[split]), first)
                    for each in of_image
                )
                _write_list(file, "annotations", annotations)
                file.write("}\n")
            first += images
        shutil.rmtree(self.folder / _PIECES)

    def _pieces(self, names: list[str]) -> Iterator[Any]:
        for name in names:
            if (file := self.folder / _PIECES / self.name(name)).exists():  # A frame was kept.
                with file.open() as lines:
                    yield from map(json.loads, lines)


def _write_list(file: TextIO, key: str, items: Iterable[object]) -> int:
    """Write a list as one more key of a JSON object, and return its length."""
    file.write(f',\n"{key}": [')
    length = 0
    for length, item in enumerate(items, start=1):
        file.write(f"{',' * (length > 1)}\n{json.dumps(item)}")
    file.write("]")
    return length
