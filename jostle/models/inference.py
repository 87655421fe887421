"""Show a network some frames, and turn what it finds into label images."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.inputs import encode
from jostle.models.segmentation_model import Found, SegmentationModel
from jostle.vision.points import resize_frame


@torch.inference_mode()
def infer(
    network: SegmentationModel,
    frames: Sequence[Frame],
    scales: Sequence[float],
    T_table_camera: Array,
) -> list[Segmentation]:
    """The network sees each frame resized by its scale. Some ids may have no pixels."""
    device = next(network.parameters()).device
    seen = [
        torch.from_numpy(
            encode(network.config.encoding, resize_frame(frame, scale), T_table_camera)
        )
        for frame, scale in zip(frames, scales, strict=True)
    ]
    sides = np.max([image.shape[1:] for image in seen], axis=0)
    height, width = (sides + -sides % network.stride).tolist()
    padded = [
        F.pad(image[None], (0, width - image.shape[2], 0, height - image.shape[1]), "replicate")
        for image in seen
    ]
    images = torch.cat(padded).to(device).contiguous(memory_format=torch.channels_last)
    return [
        _labels(found, frame.depth.shape, (height / image.shape[1], width / image.shape[2]))
        for found, frame, image in zip(network.find(images), frames, seen, strict=True)
    ]


def _labels(found: Found, shape: tuple[int, ...], padding: tuple[float, float]) -> Segmentation:
    """The maps cover `padding` times the frame's height and width."""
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
    """(K, P) values at (P, 2) rows and columns of the (K, h, w) maps, were they of this size."""
    points = ((2 * pixels + 1) / pixels.new_tensor(size) - 1).flip(-1)
    values = F.grid_sample(maps[None], points[None, None], "bilinear", "border", False)
    return values[0, :, 0]
