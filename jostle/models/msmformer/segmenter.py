"""From MSMFormer's outputs to a label image."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch.nn import functional as F

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.folder import best_device, load_weights, read_config
from jostle.models.inputs import rgbd_channels, working_scale
from jostle.models.msmformer.backbone import STRIDE
from jostle.models.msmformer.config import MSMFormerConfig
from jostle.models.msmformer.network import MSMFormer
from jostle.models.starters import WEIGHTS
from jostle.vision.masks import area_scale, renumbered, shares, shrunk, without_small
from jostle.vision.points import crop_frame, resize_frame, window_around
from jostle.vision.table import Table, find_table

_DECODED_PIXELS = 1500
_SMALLEST_OBJECT_PX = 80
_SHARPEST_FOCAL_PX = 600
"""Training shows nothing larger than a 640x480 camera does."""


class MSMFormerSegmenter:
    def __init__(self, network: MSMFormer) -> None:
        self.network = network

    @classmethod
    def load(cls, folder: Path) -> Self:
        network = MSMFormer(read_config(folder, MSMFormerConfig))
        load_weights(network, folder / WEIGHTS)
        return cls(network)

    def segment(self, frame: Frame) -> Segmentation:
        """Look at the whole frame and then, if the objects fill little of it, at them alone."""
        table = find_table(frame)
        if table is None:
            return Segmentation(np.zeros(frame.depth.shape, np.uint16), np.zeros(0))
        points = table.points(frame)
        over_table = table.over(frame, points)
        # Depth is a pixel or two out at edges, so the floor counts only where there is more of it.
        floor = shrunk((frame.depth > 0) & (points[..., 2] < -0.05), 1)

        def on_table(labels: LabelImage) -> LabelImage:
            labels = without_small(labels * ~floor, _SMALLEST_OBJECT_PX * area_scale(labels.shape))
            return labels * (shares(labels, over_table) > 0.2)[labels]

        scale = working_scale(frame.depth.shape)
        labels, scores = self._look(frame, table, scale)
        labels = on_table(labels)
        if labels.any():
            window = window_around(labels > 0, round(12 / scale))
            closer = min(
                working_scale(labels[window].shape), _SHARPEST_FOCAL_PX / frame.calibration.fx
            )
            if closer > 1.2 * scale:
                labels[window], scores = self._look(crop_frame(frame, window), table, closer)
                labels = on_table(labels)
        return Segmentation(renumbered(labels), scores[np.unique(labels[labels > 0]) - 1])

    @torch.inference_mode()
    def _look(self, frame: Frame, table: Table, scale: float) -> tuple[LabelImage, Array]:
        channels = rgbd_channels(resize_frame(frame, scale), table.T_table_camera)
        height, width = channels.shape[1:]
        image = torch.from_numpy(channels)[None].to(best_device())
        image = F.pad(image, (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")
        maps = self.network.backbone(image.contiguous(memory_format=torch.channels_last))
        embedding = self.network.backbone.embed(
            maps.features[0].permute(1, 2, 0), maps.centre[0].permute(1, 2, 0)
        )
        labels = np.zeros(frame.depth.shape, np.uint16)
        pixels = embedding[maps.foreground[0, 0] > 0]
        if not len(pixels):
            return labels, np.zeros(0)
        some = torch.randperm(len(pixels), generator=torch.Generator().manual_seed(0))
        queries = self.network.decoder(pixels[some[:_DECODED_PIXELS]][None])[-1]
        kept = queries.logits[0] > 0
        if not kept.any():
            return labels, np.zeros(0)

        masks = queries.mask_logits(embedding.flatten(0, 1)[None])[:, kept]
        logits = torch.cat([maps.foreground, masks.unflatten(-1, embedding.shape[:2])], dim=1)
        rows, columns = frame.depth.shape
        padded = round(image.shape[2] * rows / height), round(image.shape[3] * columns / width)
        logits = F.interpolate(logits, padded, mode="bilinear")[0, :, :rows, :columns]
        foreground = logits[0] > 0
        best, owners = logits[1:, foreground].max(dim=0)
        labels[foreground.cpu().numpy()] = owners.cpu().numpy() + 1
        certainty = torch.bincount(owners, best.sigmoid(), int(kept.sum()))
        certainty = certainty / torch.bincount(owners, minlength=len(certainty)).clamp(min=1)
        return labels, (queries.logits[0, kept].sigmoid() * certainty).cpu().numpy()
