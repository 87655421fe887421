"""Mask R-CNN with anchor-free proposals: each sampled cell proposes its own object's box."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms, roi_align

from jostle.models.backbones.blocks import conv
from jostle.models.configs import EndToEndMaskRCNNConfig
from jostle.models.end_to_end.backbone import CELL_PX, CellMaps, Cells
from jostle.models.end_to_end.boxes import beyond, iou, middles, sides
from jostle.models.end_to_end.network import EndToEndModel, Masks, unclaimed_share

_BOX_POOL, _MASK_POOL, _WIDTH, _POOLED = 6, 20, 32, 19
_CONTEXT = 0.15
"""The heads see this share of a box's side beyond each of its edges."""
_SAME_BOX_IOU = 0.65
_MIN_LOGIT, _SLACK = -1.0, 3.0


class MaskRCNN(EndToEndModel):
    def __init__(self, config: EndToEndMaskRCNNConfig) -> None:
        super().__init__(config)
        features = config.features
        self.objectness = nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 1))
        self.narrow = nn.Conv2d(features, _POOLED, 1)
        pooled = _POOLED + 5
        self.box_head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(pooled * _BOX_POOL**2, 256),
            nn.ReLU(),
            nn.Linear(256, 128),
            nn.ReLU(),
        )
        self.box_predictor = nn.Linear(128, 5)
        nn.init.zeros_(self.box_predictor.weight)
        nn.init.zeros_(self.box_predictor.bias)
        self.mask_head = nn.Sequential(
            conv(pooled, _WIDTH), conv(_WIDTH, _WIDTH, 1, 2), conv(_WIDTH, _WIDTH, 1, 4)
        )
        self.mask_predictor = nn.Conv2d(_WIDTH, 1, 1)
        self.agreement = nn.Parameter(torch.ones(()))

    def pooling_map(self, maps: CellMaps) -> Tensor:
        """Give what the heads pool from: the cells' boxes, foreground and features."""
        batch, _, rows, columns = maps.features.shape
        everywhere = torch.arange(rows * columns, device=maps.features.device).expand(batch, -1)
        boxes = (
            self.backbone.cells(maps, everywhere).boxes.detach().mT.unflatten(2, (rows, columns))
        )
        foreground = maps.foreground.detach().sigmoid().mean(dim=1, keepdim=True)
        return torch.cat([boxes, foreground, self.narrow(maps.features.float())], dim=1)

    def propose(self, boxes: Tensor, objectness: Tensor) -> Tensor:
        """Index the (P, 4) boxes that no better one overlaps much."""
        return nms(boxes, objectness.sigmoid(), _SAME_BOX_IOU)

    def refine(self, pooling_map: Tensor, images: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Give the (K,) logits and better boxes of (K, 4) boxes, each in one of the images."""
        out = self.box_predictor(self.box_head(_pooled(pooling_map, images, boxes, _BOX_POOL)))
        return 3 * out[:, 0], boxes + 0.3 * out[:, 1:].tanh() * sides(boxes).repeat(1, 2)

    def mask_logits(
        self, pooling_map: Tensor, images: Tensor, boxes: Tensor, cells: Cells
    ) -> Tensor:
        """Give the (K, P) logits of each box's mask, at its own (K, P) cells or at (1, P) cells."""
        pooled = _pooled(pooling_map, images, boxes, _MASK_POOL)
        logits = 3 * self.mask_predictor(self.mask_head(pooled))
        grid = (cells.places - middles(boxes)[:, None]) / ((0.5 + _CONTEXT) * sides(boxes)[:, None])
        logits = F.grid_sample(logits, grid[:, None], "bilinear", "border", False)[:, 0, 0]
        agreement = iou(boxes[:, None], cells.boxes) - 0.5
        far = beyond(boxes[:, None], cells.places)[:, 0]
        return logits + 8 * self.agreement * agreement - 20 * far

    def masks(self, maps: CellMaps, cells: Cells, sampled: Tensor) -> Masks:
        pooling_map, some = self.pooling_map(maps), cells.at(sampled)
        boxes = some.boxes[0]
        boxes = boxes[self.propose(boxes, self.objectness(some.features)[0, :, 0])]
        logits, boxes = self.refine(pooling_map, torch.zeros_like(boxes[:, 0]), boxes)
        best = self.propose(boxes, logits)
        # The best box always counts, so that no tensor is ever empty.
        likely = logits[best] >= logits.max().clamp(max=_MIN_LOGIT)
        best = best[likely.nonzero()[:, 0]]
        torch._check(best.shape[0] > 0)
        logits, boxes = logits[best], boxes[best]
        masks = self.mask_logits(pooling_map, torch.zeros_like(logits), boxes, cells)
        kept = (logits >= _MIN_LOGIT) & (unclaimed_share(logits, masks[:, sampled] > 0) > 0.5)
        return Masks(torch.where(kept[:, None], masks + _SLACK, -1e4), logits.sigmoid())


def _pooled(pooling_map: Tensor, images: Tensor, boxes: Tensor, side: int) -> Tensor:
    """Pool around each box, with the cells' own boxes turned into how far they are from it."""
    margins = _CONTEXT * sides(boxes)
    regions = torch.cat([images[:, None], boxes[:, :2] - margins, boxes[:, 2:] + margins], dim=1)
    pooled = roi_align(pooling_map, regions, side, 1 / CELL_PX, 1, aligned=True)
    apart = (pooled[:, :4] - boxes[..., None, None]) / sides(boxes).repeat(1, 2)[..., None, None]
    return torch.cat([(3 * apart).tanh() * pooled[:, 4:5], pooled[:, 4:]], dim=1)
