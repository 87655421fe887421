"""A frames folder for each episode, with its names kept."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from jostle.core.errors import StoreError
from jostle.datasets import images
from jostle.datasets.export.format import MARK, ExportFormat
from jostle.datasets.read.poses import POSES_FILE, write_poses
from jostle.storage.reading import LabeledEpisode
from jostle.vision.masks import present


class Frames(ExportFormat):
    unsure = (
        "label/ is the labeller's best guess for every pixel. Where unsure/ is not zero, it must "
        "be left out of the loss: it is not background."
    )

    def name(self, episode: str) -> str:
        return episode

    def write(self, episode: LabeledEpisode) -> Iterator[int]:
        name, record = episode.name, episode.record
        self.write_camera(episode, name, "camera.json")
        if poses := episode.stored.images("poses"):
            write_poses(self.file(name, POSES_FILE), record.frame_names, poses)
        if record.actions:
            actions = [action.model_dump(exclude_none=True) for action in record.actions]
            self.file(name, "actions.json").write_text(json.dumps(actions, indent=2))
        instances = [asdict(instance) for instance in episode.labels.instances]
        self.file(name, "instances.json").write_text(json.dumps(instances, indent=2))
        for frame_name, labeled in zip(record.frame_names, episode, strict=True):
            file = f"{frame_name}.png"
            if Path(file).name != file or "\0" in file:
                raise StoreError(f"the frame name {file!r} would leave the export's folder")
            images.write_image(self.file(name, "color", file), labeled.frame.color)
            images.write_image(self.file(name, "depth", file), labeled.frame.depth_units())
            images.write_label(self.file(name, "label", file), labeled.ids, pnginfo=MARK)
            images.write_image(self.file(name, "unsure", file), labeled.unsure * np.uint8(255))
            yield len(present(labeled.ids))
