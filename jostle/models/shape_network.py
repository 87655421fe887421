"""Mask R-CNN on depth, which cuts a scene into primitive shapes of six classes."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.files import read_json
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.core.shape_classes import SHAPE_CLASSES, ShapeClass
from jostle.models.configs import ShapesConfig
from jostle.models.folder import load_weights
from jostle.models.inference import as_batch
from jostle.models.maskrcnn import MaskRCNN
from jostle.models.starters import CONFIG, WEIGHTS
from jostle.models.tiling import Halves
from jostle.vision.points import crop_frame, resize_frame, window_around

_METRES_A_PIXEL = {"small": 0.002, "paper": 0.001}
"""A pixel is made this wide at the objects, as in training."""
_MAX_PIXELS = {"small": 480 * 480, "paper": 960 * 960}
_MARGIN_M = 0.04
_MIN_SCORE = 0.25


@dataclass(frozen=True, eq=False)
class ShapeMasks:
    labels: LabelImage
    """Labels have the frame's size. Id `i + 1` is of class `kinds[i]`, and may have no pixels."""
    kinds: list[ShapeClass]

    @property
    def class_image(self) -> LabelImage:
        """A class image has 0 for background, and `i + 1` for `SHAPE_CLASSES[i]`."""
        return np.array([0, *(SHAPE_CLASSES.index(kind) + 1 for kind in self.kinds)])[self.labels]


class ShapeNetwork(MaskRCNN):
    """The `small` size also classifies each pixel, which teaches its backbone far sooner than
    boxes alone do, and sharpens the masks."""

    def __init__(self, config: ShapesConfig) -> None:
        super().__init__(config, len(SHAPE_CLASSES))
        self.roi_heads.score_thresh = _MIN_SCORE
        if config.size == "small":
            self.pixel_predictor = nn.Conv2d(config.widths[0], len(SHAPE_CLASSES) + 1, 1)

    @torch.inference_mode()
    def masks(self, frame: Frame, T_table_camera: Array, objects: Mask) -> ShapeMasks:
        """Segment only around `objects`, at the scale that the network was trained on."""
        labels, size = np.zeros(frame.depth.shape, np.uint16), self.config.size
        depths = frame.depth[objects & (frame.depth > 0)]
        if not len(depths):
            return ShapeMasks(labels, [])
        pixel = float(np.median(depths)) / frame.calibration.fx
        window = window_around(objects, round(_MARGIN_M / pixel))
        scale = min(pixel / _METRES_A_PIXEL[size], (_MAX_PIXELS[size] / labels[window].size) ** 0.5)
        seen = resize_frame(crop_frame(frame, window), scale)
        height, width = seen.depth.shape
        probabilities, classes = self._probabilities(as_batch(self, [seen], T_table_camera))
        if len(classes) == self.capacity and (halves := Halves.of(window_around(objects, 0))):
            return self._in_halves(frame, T_table_camera, objects, halves)
        best = np.full(labels[window].shape, 0.5, np.float32)
        for label, small in enumerate(probabilities[:, :height, :width].cpu().numpy(), start=1):
            enlarged = cv2.resize(small, best.shape[::-1])
            labels[window][enlarged > best] = label
            best = np.maximum(best, enlarged)
        return ShapeMasks(labels, [SHAPE_CLASSES[index - 1] for index in classes.tolist()])

    def _in_halves(
        self, frame: Frame, T_table_camera: Array, objects: Mask, halves: Halves
    ) -> ShapeMasks:
        """Segment a crowd in overlapping halves, since one pass drops shapes past its capacity."""
        found = []
        for window in halves.windows:
            some = np.zeros_like(objects)
            some[window] = objects[window]
            found.append(self.masks(frame, T_table_camera, some))
        first, second = (Segmentation(each.labels, np.ones(len(each.kinds))) for each in found)
        return ShapeMasks(halves.stitch(first, second).labels, found[0].kinds + found[1].kinds)

    def _probabilities(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Give each shape's (K, H, W) pixel probabilities, and its (K,) class, from 1."""
        features = self.features(image)
        ((masks, classes, _),) = self.detect(image, features)
        if self.pixel_predictor is None or not len(masks):
            return masks, classes
        logits = self.pixel_predictor(features["fine"])
        by_pixel = F.interpolate(logits, masks.shape[1:], mode="bilinear")[0].softmax(dim=0)
        votes = (masks > 0.5).flatten(1).float() @ by_pixel[1:].flatten(1).T
        votes = F.normalize(votes, p=1, dim=1) + 0.3 * F.one_hot(classes - 1, len(SHAPE_CLASSES))
        classes = votes.argmax(dim=1) + 1
        share = masks * (by_pixel[classes] + 0.1)
        # The pixel's own head says whether it is of a shape; the masks near it say of which.
        near = F.max_pool2d(share, 5, 1, 2) * 0.1 + share
        owned = (near == near.amax(dim=0)) & (near > 0.01)
        return owned * (1 - by_pixel[0]), classes


def load_shape_network(folder: Path) -> ShapeNetwork:
    network = ShapeNetwork(read_json(folder / CONFIG, ShapesConfig))
    load_weights(network, folder / WEIGHTS)
    return network
