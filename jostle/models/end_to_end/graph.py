"""The whole way from a frame to its labels as one module, which PyTorch runs and ONNX exports.

Nothing here branches on a tensor's value or size, so the exported graph holds for any frame.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.end_to_end.backbone import CELL_PX, STRIDE, coverage, evenly_by_object
from jostle.models.end_to_end.network import EndToEndModel
from jostle.models.inputs import IMAGENET_MEAN, IMAGENET_SD, WORKING_PIXELS

_MAX_PIXELS = WORKING_PIXELS["paper"]
"""A larger frame is shrunk to about this many pixels."""
_MAX_SAMPLES = 3072
"""Objects are looked for in at most about this many cells, which bounds the time and the memory."""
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
        mean, sd = (
            image.new_tensor(x.tolist())[:, None, None] for x in (IMAGENET_MEAN, IMAGENET_SD)
        )
        depth = F.interpolate(depth[None, None], (rows, columns), mode="nearest")
        depth = torch.where(depth.abs() < 1e3, depth, 0.0)  # NaN and infinity are no readings.
        maps = self.network.maps((image - mean) / sd, depth, focal)

        # The first cell always counts, so that no tensor is ever empty.
        covered = coverage(maps)
        chosen = (covered[0] > 0) | _first(covered[0])
        index = _indices(chosen)
        cells = self.network.backbone.cells(maps, index[None])
        sampled = evenly_by_object(cells, covered[:, index], _MAX_SAMPLES)[0]
        masks = self.network.masks(maps, cells, _indices(sampled | _first(sampled)))

        owners = _owners(masks.logits, chosen.reshape(maps.features.shape[2:]), index)
        logits = maps.foreground[0].flatten(1).T[index]
        owners, scores = _numbered(owners, logits, masks.scores)
        places = (chosen.cumsum(dim=0) * chosen).reshape(maps.features.shape[2:])
        by_cell = F.embedding(places, F.pad(owners.float(), (0, 0, 1, 0)))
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


def _first(values: Tensor) -> Tensor:
    return torch.arange(values.shape[0], device=values.device) == 0


def _indices(flags: Tensor) -> Tensor:
    index = flags.nonzero()[:, 0]
    torch._check(index.shape[0] > 0)
    return index


def _owners(logits: Tensor, chosen: Tensor, index: Tensor) -> Tensor:
    """Give each pixel of the P chosen cells an owner, as (P, 16): 0, or 1 plus a row of `logits`.

    A cell's two best owners share it as their logits, interpolated between cells, decide.
    """
    logits = F.pad(logits, (0, 0, 1, 0)).T.contiguous()
    first = logits.argmax(dim=1, keepdim=True)
    second = logits.scatter(1, first, -1e9).argmax(dim=1, keepdim=True)
    columns = chosen.shape[1]
    rows = F.pad((chosen.flatten().cumsum(dim=0).reshape(chosen.shape)) * chosen, (1, 1, 1, 1))
    steps = torch.arange(3, device=index.device)
    offsets = (steps[:, None] * (columns + 2) + steps).flatten()
    around = rows.flatten()[(index + 2 * (index // columns))[:, None] + offsets]
    around = (torch.where(around > 0, around, around[:, 4:5]) - 1) * logits.shape[1]
    lead = logits.flatten()[around + first] - logits.flatten()[around + second]
    middles = (torch.arange(CELL_PX, device=index.device) + 0.5) / CELL_PX + 0.5
    along = (1 - (steps[:, None] - middles).abs()).relu()
    weights = (along[:, None, :, None] * along[None, :, None, :]).reshape(9, CELL_PX**2)
    return torch.where(lead @ weights >= 0, first, second)


def _numbered(owners: Tensor, logits: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Drop the specks among the owners of pixels with these foreground logits; number the rest."""
    scores, inside = F.pad(scores, (1, 0)), (logits > 0).float()
    areas, certainty = (
        torch.zeros_like(scores).scatter_add(0, owners.flatten(), each.flatten())
        for each in (inside, inside * logits.sigmoid())
    )
    kept = (areas >= _MIN_OBJECT_PX) & ~_first(areas)
    scores = scores * certainty / areas.clamp(min=1.0)
    return (kept.cumsum(dim=0) * kept)[owners], scores[kept.nonzero()[:, 0]]
