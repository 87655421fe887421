"""The whole way from a frame to its labels as one module, which PyTorch runs and ONNX exports.

Nothing here branches on a tensor's value or size, so the exported graph holds for any frame.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.end_to_end.backbone import CELL_PX, STRIDE
from jostle.models.end_to_end.indexing import first, numbered, take
from jostle.models.end_to_end.merging.pieces import Pieces
from jostle.models.end_to_end.merging.regions import measure
from jostle.models.end_to_end.network import EndToEndModel
from jostle.models.inputs import IMAGENET_MEAN, IMAGENET_SD, WORKING_PIXELS

_MAX_PIXELS = WORKING_PIXELS["paper"]
"""A larger frame is shrunk to about this many pixels."""
_MIN_OBJECT_PX = 50


class FrameGraph(nn.Module):
    def __init__(self, network: EndToEndModel) -> None:
        super().__init__()
        self.network = network

    def forward(self, color: Tensor, depth: Tensor, intrinsics: Tensor) -> tuple[Tensor, Tensor]:
        """Take (H, W, 3) uint8 RGB, (H, W) metres, and fx, fy, cx and cy.

        Give (H, W) int32 ids from 1 with none missing, and the (N,) score of each.
        """
        height, width = depth.shape
        rows, columns = _working_size(height, width)
        zoom = torch.stack([_number(columns) / _number(width), _number(rows) / _number(height)])
        focal = (intrinsics[:2] * zoom.to(depth.device)).mean().reshape(1, 1, 1, 1)
        image = color.permute(2, 0, 1)[None].float()
        image = F.interpolate(image, (rows, columns), mode="bilinear", antialias=True)
        mean, sd = (image.new_tensor(x.tolist()) for x in (IMAGENET_MEAN, IMAGENET_SD))
        image = F.batch_norm(image, mean, sd * sd)  # This takes one pass over the image.
        depth = F.interpolate(depth[None, None], (rows, columns), mode="nearest")
        maps = self.network.maps(image, depth, focal)

        pieces = self.network.pieces(maps)
        rivals, shares = _shared_cells(pieces)
        rivals = take(self.network.merger.wholes(measure(pieces)), rivals)
        rivals, scores = _without_specks(rivals, shares, pieces)
        best, second = rivals.float().split(1, dim=1)
        owners = second + shares * (best - second)
        by_cell = F.embedding(pieces.numbers, F.pad(owners, (0, 0, 1, 0)))
        ids = F.pixel_shuffle(by_cell.permute(2, 0, 1)[None], CELL_PX)
        ids = F.interpolate(ids, (height, width), mode="nearest")
        foreground = F.pixel_shuffle(maps.foreground, CELL_PX)
        foreground = F.interpolate(foreground, (height, width), mode="bilinear")
        return (ids.int() * (foreground > 0)).reshape(height, width), scores


def _number(size: int) -> Tensor:
    return torch.full((), size, dtype=torch.float32)


def _working_size(height: int, width: int) -> tuple[int, int]:
    sides = torch.stack([_number(height), _number(width)])
    scale = (_MAX_PIXELS / (sides[0] * sides[1])).sqrt().clamp(max=1.0)
    rows, columns = (sides * scale / STRIDE).round().clamp(min=2.0).long().tolist()
    torch._check(rows >= 2)
    torch._check(columns >= 2)
    return STRIDE * rows, STRIDE * columns


def _shared_cells(pieces: Pieces) -> tuple[Tensor, Tensor]:
    """Give each of the P cells its two best regions, and (P, 16) flags of the first one's pixels.

    The two share the cell as their logits, interpolated between cells, decide.
    """
    logits, best = pieces.logits, pieces.owners[:, None]
    second = logits.scatter(1, best, -1e9).argmax(dim=1, keepdim=True)
    around = pieces.beside(best.new_tensor([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)]))
    around = (torch.where(around > 0, around, around[:, 4:5]) - 1) * logits.shape[1]
    lead = take(logits, around + best) - take(logits, around + second)
    steps = torch.arange(3, device=best.device)
    middles = (torch.arange(CELL_PX, device=best.device) + 0.5) / CELL_PX + 0.5
    along = (1 - (steps[:, None] - middles).abs()).relu()
    weights = (along[:, None, :, None] * along[None, :, None, :]).reshape(9, CELL_PX**2)
    return torch.cat([best, second], dim=1), (lead @ weights >= 0).float()


def _without_specks(rivals: Tensor, shares: Tensor, pieces: Pieces) -> tuple[Tensor, Tensor]:
    """Drop the smallest objects, and give the cells' rivals as numbered anew, and the scores."""

    def by_object(values: Tensor) -> Tensor:
        firsts = (values * shares).sum(dim=1)
        both = torch.stack([firsts, values.sum(dim=1) - firsts], dim=1)
        return torch.zeros_like(pieces.scores).scatter_add(0, rivals.flatten(), both.flatten())

    inside = (pieces.foreground > 0).float()
    areas, certainty = by_object(inside), by_object(inside * pieces.foreground.sigmoid())
    kept = (areas >= _MIN_OBJECT_PX) & ~first(areas)
    scores = pieces.scores * certainty / areas.clamp(min=1.0)
    return take(numbered(kept), rivals), scores[kept.nonzero()[:, 0]]
