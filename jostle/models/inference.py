"""Run a network on some frames, and turn its detections into label images."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.inputs import encode
from jostle.models.segmentation_model import Detections, TiledModel
from jostle.vision.points import resize_frame


@torch.inference_mode()
def infer(
    network: TiledModel,
    frames: Sequence[Frame],
    scales: Sequence[float],
    T_table_camera: Array,
) -> list[Segmentation]:
    """Segment each frame, resized by its scale. Some ids may have no pixels."""
    resized = list(map(resize_frame, frames, scales, strict=True))
    images = as_batch(network, resized, T_table_camera)
    return [
        _labels(found, frame.depth.shape, np.divide(images.shape[2:], small.depth.shape))
        for found, frame, small in zip(network.predict(images), frames, resized, strict=True)
    ]


def as_batch(network: TiledModel, frames: Sequence[Frame], T_table_camera: Array) -> Tensor:
    """Encode frames as (B, C, H, W) on the network's device, padded at the right and bottom."""
    sides: Array = np.max([frame.depth.shape for frame in frames], axis=0)
    height, width = (sides + -sides % network.stride).tolist()
    images = []
    for frame in frames:
        image = torch.from_numpy(encode(network.config.encoding, frame, T_table_camera))[None]
        padding = 0, width - image.shape[3], 0, height - image.shape[2]
        images.append(F.pad(image, padding, "replicate"))
    device = next(network.parameters()).device
    return torch.cat(images).to(device).contiguous(memory_format=torch.channels_last)


def _labels(found: Detections, shape: tuple[int, ...], padding: Array) -> Segmentation:
    """Rasterise detections whose maps cover `padding` times the frame's height and width."""
    labels = np.zeros(shape, np.uint16)
    if not len(found.masks):
        return Segmentation(labels, np.zeros(0))
    covered = round(shape[0] * padding[0]), round(shape[1] * padding[1])
    foreground = F.interpolate(found.foreground[None, None], covered, mode="bilinear")
    inside = foreground[0, 0, : shape[0], : shape[1]] > 0
    best, owners = _sampled(found.masks, inside.nonzero(), covered).max(dim=0)
    labels[inside.cpu().numpy()] = owners.cpu().numpy() + 1
    certainty = torch.bincount(owners, best.sigmoid(), len(found.masks))
    certainty = certainty / torch.bincount(owners, minlength=len(certainty)).clamp(min=1)
    return Segmentation(labels, (found.scores * certainty).cpu().numpy())


def _sampled(maps: Tensor, pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """Sample (K, h, w) maps at (P, 2) rows and columns, as if the maps were of this size."""
    points = ((2 * pixels + 1) / pixels.new_tensor(size) - 1).flip(-1)
    values = F.grid_sample(maps[None], points[None, None], "bilinear", "border", False)
    return values[0, :, 0]
