"""A network that sees a table in tiles, as a `Segmenter`: `paper` sizes, UCN, and older models."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.inference import infer
from jostle.models.inputs import working_scale
from jostle.models.segmentation_model import TiledModel
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.tiling import Halves
from jostle.models.zooming import SIDE, zoomed
from jostle.vision.masks import area_scale
from jostle.vision.on_table import TableFilter
from jostle.vision.points import Window, crop_frame, window_around
from jostle.vision.table import find_table, missing_support

_MIN_OBJECT_PX = 80
_MAX_FOCAL_PX = 600
"""Training shows nothing larger than a 640x480 camera does."""
_MAX_OBJECT_PX = {"small": 160, "paper": 480}
"""Training shows no object longer than a crop, and a longer one is apt to be cut in two."""


@dataclass(frozen=True, eq=False)
class TiledSegmenter(NetworkSegmenter):
    network: TiledModel

    @property
    def can_zoom(self) -> bool:
        return self.network.zoom is not None

    def segment(self, frame: Frame) -> Segmentation:
        frame, network = frame.checked(), self.network
        # Depth misses glass, so a model of colour alone is not filtered by it.
        table = find_table(frame) if network.config.input == "rgbd" else None
        if table is None and network.config.input == "rgbd":
            nothing = np.zeros(frame.depth.shape, np.uint16)
            return Segmentation(nothing, np.zeros(0), missing_support(frame, table))
        T_table_camera = np.eye(4) if table is None else table.T_table_camera
        postprocess = _Postprocessor(None if table is None else TableFilter(frame, table))
        tiled = _TiledInference(network, frame, T_table_camera, postprocess)
        height, width = frame.depth.shape
        found, scale = tiled.within((slice(0, height), slice(0, width)))
        if self.zoom and network.zoom is not None:
            closer = partial(infer, network.zoom, T_table_camera=T_table_camera)
            found = postprocess(zoomed(closer, SIDE[network.config.size], frame, found, scale))
        return found if table is None else replace(found, doubt=missing_support(frame, table))


@dataclass(frozen=True, eq=False)
class _TiledInference:
    """This runs a network on windows of one frame. Every result has the whole frame's size."""

    network: TiledModel
    frame: Frame
    T_table_camera: Array
    postprocess: _Postprocessor

    def within(self, window: Window) -> tuple[Segmentation, float]:
        """Find the objects in a window, however many, and the scale that they were seen at.

        A pass that is short of queries drops objects or gives several one id, and does so before
        its count reaches the limit. So a window that takes over half of them is run in halves.
        """
        scale = working_scale(self.frame.depth.shape, self.network.config.size)
        found = self._infer(window, scale)
        if 2 * len(found.scores) > self.network.capacity and (halves := Halves.of(window)):
            (first, one), (second, other) = map(self.within, halves.windows)
            joined = self.postprocess(halves.stitch(first, second))
            if len(joined.scores) >= len(found.scores):
                return joined, min(one, other)
        return self._closer(found, scale)

    def _closer(self, found: Segmentation, scale: float) -> tuple[Segmentation, float]:
        """If the objects fill little of the window, run the network on them alone."""
        size = self.network.config.size
        if not len(found.scores):
            return found, scale
        window = window_around(found.labels > 0, round(12 / scale))
        boxes = ndimage.find_objects(found.labels[window])
        longest = max(part.stop - part.start for box in boxes for part in box)
        closer = min(
            working_scale(found.labels[window].shape, size),
            _MAX_FOCAL_PX / self.frame.calibration.fx,
            _MAX_OBJECT_PX[size] / longest,
        )
        return (self._infer(window, closer), closer) if closer > 1.2 * scale else (found, scale)

    def _infer(self, window: Window, scale: float) -> Segmentation:
        crop = crop_frame(self.frame, window)
        (seen,) = infer(self.network, [crop], [scale], self.T_table_camera)
        labels = np.zeros(self.frame.depth.shape, np.uint16)
        labels[window] = seen.labels
        return self.postprocess(Segmentation(labels, seen.scores))


@dataclass(frozen=True, eq=False)
class _Postprocessor:
    """This drops specks and whatever is not over the table, and numbers the rest from 1."""

    on_table: TableFilter | None

    def __call__(self, found: Segmentation) -> Segmentation:
        found = self.on_table(found) if self.on_table else found
        areas = np.bincount(found.labels.ravel(), minlength=len(found.scores) + 1)[1:]
        return found.only(areas >= _MIN_OBJECT_PX * area_scale(found.labels.shape))
