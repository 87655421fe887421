"""What the shape network trains on and is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.frame import Frame, LabeledFrame
from jostle.finetune.data.samples import Clip, Source
from jostle.finetune.data.synthetic import Purpose
from jostle.models.shape_network import ShapeNetwork
from jostle.sim.noise import SENSOR_FOCAL_PX, SensorNoise
from jostle.sim.procedural.primitive_scenes import class_image, primitive_views
from jostle.vision.depth_filters import denoised, median_filtered, oil_painted
from jostle.vision.masks import erode
from jostle.vision.table import find_table
from jostle.vision.weighted_f import class_means, frame_scores

_BRUSH_PX = 4
"""The paper's brush has this radius, in a 640x480 sensor's pixels."""
_CHECK_SCENES = 40


@dataclass(frozen=True)
class ShapeClips:
    scenes: Source
    filtered: bool
    """If false, the network gets the renderings as they are, with no noise or depth filters."""

    def draw(self, rng: np.random.Generator) -> Clip:
        sensor = _as_sensed if self.filtered else lambda frame, *_: frame
        return replace(self.scenes.draw(rng), sensor=sensor, scales=(0.75, 1.0))


def _as_sensed(frame: Frame, ids: LabelImage, rng: np.random.Generator) -> Frame:
    """Apply oil-painted edges, a sensor's noise, and now and then sensed depth's median filter."""
    brush = round(rng.uniform(0, _BRUSH_PX) * frame.calibration.fx / SENSOR_FOCAL_PX)
    if brush:
        frame = replace(frame, depth=oil_painted(frame.depth, ids, brush))
    depth = SensorNoise.random(rng).depth(frame, rng)
    return replace(frame, depth=median_filtered(depth) if rng.random() < 0.5 else depth)


def check_views(count: int) -> Iterator[LabeledFrame]:
    """Render noise-free 640x480 views, each of a scene like the paper's that nothing trains on."""
    for index in range(count):
        rng = np.random.default_rng((0, Purpose.CHECK, index))
        yield from primitive_views(rng, 1, 2, published=True)


def predicted_classes(network: ShapeNetwork, frame: Frame) -> LabelImage:
    """Predict a class image from the frame alone, for whatever stands on the table."""
    if (table := find_table(frame)) is None:
        return np.zeros(frame.depth.shape, int)
    raised = erode((table.heights(frame) > 0.008) & (frame.depth > 0), 2)
    return network.masks(frame, table.T_table_camera, raised).class_image


def shape_scores(network: ShapeNetwork) -> dict[str, float]:
    """Give the weighted F on the paper's kind of scene, from one exposure of a random sensor."""
    rng, scores = np.random.default_rng(0), []
    for view in check_views(_CHECK_SCENES):
        exposure = SensorNoise.random(rng).depth(view.frame, rng)
        sensed = replace(view.frame, depth=denoised([exposure]))
        scores.append(frame_scores(predicted_classes(network, sensed), class_image(view.ids)))
    return class_means(scores)
