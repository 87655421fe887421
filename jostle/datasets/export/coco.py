"""COCO instance segmentation, with masks as compressed RLE."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, TextIO

from jostle.datasets.coco_annotations import CATEGORIES, annotations_of
from jostle.datasets.export.detection import DetectionFormat
from jostle.datasets.export.format import SPLITS
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split

_PIECES = ".pieces"
"""Holds a line for each image until the end, so that memory does not grow with the data set."""


class Coco(DetectionFormat):
    def members(self, names: Sequence[str]) -> list[str]:
        return ["images", "depth", "cameras", "annotations"]

    def write(self, episode: LabeledEpisode) -> Iterator[int | None]:
        record, name = episode.record, self.name(episode.name)
        about = {
            "episode": episode.name,
            "camera": record.camera.model_dump(exclude={"T_world_camera"}),
        }
        with self.file(_PIECES, name).open("w") as pieces:
            for written in self.write_images(episode):
                if written is None:
                    yield None
                    continue
                index, stem, ids = written
                image = about | {
                    "file_name": f"{stem}.png",
                    "height": ids.shape[0],
                    "width": ids.shape[1],
                    "frame": record.frame_names[index],
                }
                annotations = annotations_of(ids)
                print(json.dumps([image, annotations]), file=pieces)
                yield len(annotations)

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
            with (self.folder / _PIECES / self.name(name)).open() as lines:
                yield from map(json.loads, lines)


def _write_list(file: TextIO, key: str, items: Iterable[object]) -> int:
    """As one more key of a JSON object. Returns its length."""
    file.write(f',\n"{key}": [')
    length = 0
    for length, item in enumerate(items, start=1):
        file.write(f"{',' * (length > 1)}\n{json.dumps(item)}")
    file.write("]")
    return length
