"""The layout of MSMFormer's robot pushing set."""

from collections.abc import Iterator

import numpy as np
from scipy.io import savemat

from jostle.datasets import images
from jostle.datasets.export.format import BLANKED, MARK, ExportFormat, blanked, hashed
from jostle.datasets.read.layouts.pushing import EXPORT_GROUP
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split
from jostle.vision.masks import present, renumbered

_SETS: dict[Split, str] = {"train": "training_set", "validation": "test_set"}


class MsmFormer(ExportFormat):
    unsure = BLANKED
    members = tuple(_SETS.values())

    def name(self, episode: str) -> str:
        """Name an episode for the authors' loader, which wants a T and no "color" or "jpg"."""
        name = super().name(episode)
        harmless = name.replace("color", "colour").replace("jpg", "jpeg")
        return f"T-{name if harmless == name else hashed(episode, harmless)}"

    def write(self, episode: LabeledEpisode) -> Iterator[int | None]:
        camera = episode.record.camera
        folder = _SETS[episode.record.split], EXPORT_GROUP, self.name(episode.name)
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        meta = {"intrinsic_matrix": matrix, "factor_depth": 1 / camera.depth_scale}
        for index, labeled in enumerate(map(blanked, episode)):
            # The loader reads labels as 8-bit.
            if labeled is None or (count := len(present(labeled.ids))) > 255:
                yield None
                continue
            ids = labeled.ids if labeled.ids.max() < 256 else renumbered(labeled.ids)
            number, frame = f"{index:06d}", labeled.frame
            images.write_image(self.file(*folder, f"color-{number}.jpg"), frame.color)
            images.write_image(self.file(*folder, f"depth-{number}.png"), frame.depth_units())
            images.write_label(self.file(*folder, f"label-final-{number}.png"), ids, pnginfo=MARK)
            savemat(self.file(*folder, f"meta-{number}.mat"), meta)
            yield count

    def finish(self, names: dict[Split, list[str]]) -> None:
        for each in _SETS.values():
            (self.folder / each).mkdir(exist_ok=True)
