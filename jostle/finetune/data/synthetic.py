"""Procedural scenes as training clips: rendered once into a folder, and read as they are drawn."""

import uuid
from dataclasses import dataclass
from enum import IntEnum
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, Frame, LabeledFrame
from jostle.core.progress import Progress
from jostle.finetune.data.samples import FULL_RESOLUTION_SCALES, Clip
from jostle.models.configs import EndToEndConfig, SegmenterConfig, Size
from jostle.sim.procedural.cells.episodes import shoved_episode
from jostle.sim.procedural.cells.scene import cell_views
from jostle.sim.procedural.primitive_scenes import primitive_views
from jostle.sim.procedural.scenes import HEIGHT, WIDTH, scene_views
from jostle.vision.table import table_frame

VIEWS_PER_SCENE = 4
_DEPTH_UNIT_M = 0.0002
_DETAIL = {"small": 1, "paper": 2}

_CELL_SHAPE = 384, 512
"""A view of a cell is the middle of a 640x480 frame, which is mostly bare at its edges."""

type Kind = Literal["cells", "views", "episodes", "shapes"]
"""`cells` are varied, ray-traced, and come with a sensor's faults. So do `episodes`, in which
things are pushed. The others are one bare table, free of noise: with objects, or with shapes."""


def kind_for(config: SegmenterConfig) -> Kind:
    """A segmenter that fits a plane can learn only from scenes with one table."""
    return "cells" if isinstance(config, EndToEndConfig) else "views"


class Purpose(IntEnum):
    """Each purpose has its own stream of scenes, so no seed can put a check scene into training."""

    TRAIN = 0
    REPLAY = 1
    CHECK = 2


@dataclass(frozen=True)
class SyntheticScenes:
    seed: int
    purpose: Purpose
    kind: Kind = "views"
    size: Size = "small"
    """The scenes are rendered for a network of this size."""

    @property
    def _record(self) -> np.dtype:
        """A record holds one view. A scene's file is its views, end to end."""
        shape = _DETAIL[self.size] * HEIGHT, _DETAIL[self.size] * WIDTH
        shape = _CELL_SHAPE if self.kind == "cells" else shape
        camera = [("pinhole", "<f8", (4,)), ("T_world_camera", "<f8", (4, 4))]
        images = [("depth", "<u2", shape), ("color", "u1", (*shape, 3)), ("ids", "u1", shape)]
        return np.dtype([*camera, *images])

    def clips(self, index: int) -> list[Clip]:
        views = self._views(index)
        groups = [views] if self.kind == "episodes" else views[:, None]
        return [_clip(group, self.kind) for group in groups]

    def render(self, indices: range, folder: Path, progress: Progress) -> RenderedScenes:
        """Scenes that the folder already has are not rendered again."""
        purpose = self.purpose.name.lower()
        folder /= f"{version('jostle')}-{purpose}-{self.kind}-{self.size}-{self.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        files = [folder / f"{index}.views" for index in indices]
        for done, (index, file) in enumerate(zip(indices, files, strict=True), start=1):
            if not file.exists() or file.stat().st_size != VIEWS_PER_SCENE * self._record.itemsize:
                partial = folder / f".{uuid.uuid4().hex}"
                self._views(index).tofile(partial)
                partial.replace(file)
            progress("rendering synthetic scenes", done / len(indices))
        return RenderedScenes(files, self._record, self.kind)

    def _views(self, index: int) -> Array:
        rng = np.random.default_rng((self.seed, self.purpose, index))
        if self.kind == "cells":
            views = cell_views(rng, VIEWS_PER_SCENE, _CELL_SHAPE)
        elif self.kind == "episodes":
            views = shoved_episode(rng, VIEWS_PER_SCENE, (HEIGHT, WIDTH)).views()
        elif self.kind == "shapes":
            views = primitive_views(rng, VIEWS_PER_SCENE, _DETAIL[self.size])
        else:
            views = scene_views(rng, VIEWS_PER_SCENE, _DETAIL[self.size])
        rows = []
        for view in views:
            camera = view.frame.calibration
            pinhole = camera.fx, camera.fy, camera.cx, camera.cy
            units = np.rint(view.frame.depth / _DEPTH_UNIT_M)
            rows.append((pinhole, camera.T_world_camera, units, view.frame.color, view.ids))
        return np.array(rows, self._record)


@dataclass(frozen=True)
class RenderedScenes:
    files: list[Path]
    record: np.dtype
    kind: Kind

    def draw(self, rng: np.random.Generator) -> Clip:
        file = self.files[rng.integers(len(self.files))]
        if self.kind == "episodes":
            return _clip(np.fromfile(file, self.record), self.kind)
        offset = int(rng.integers(VIEWS_PER_SCENE)) * self.record.itemsize
        return _clip(np.fromfile(file, self.record, 1, offset=offset), self.kind)


def _clip(views: Array, kind: Kind) -> Clip:
    camera = Calibration(*views[0]["pinhole"].tolist())
    T_camera_world = np.linalg.inv(views[0]["T_world_camera"])
    depths = views["depth"] * np.float32(_DEPTH_UNIT_M)
    frames = (Frame(*pair, camera) for pair in zip(views["color"], depths, strict=True))
    return Clip(
        views=tuple(map(LabeledFrame.sure, frames, views["ids"], strict=True)),
        T_table_camera=table_frame(T_camera_world[:3, 2], T_camera_world[:3, 3]),
        synthetic=True,
        noise_free=kind in ("views", "shapes"),
        scales=FULL_RESOLUTION_SCALES if kind == "cells" else (0.6, 1.0),
    )
