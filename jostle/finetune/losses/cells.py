"""The losses on the end-to-end backbone's own maps: each pixel's foreground, each cell's box."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.finetune.data.samples import IGNORE
from jostle.finetune.losses.pixels import Losses, label_edges
from jostle.models.end_to_end.backbone import (
    CELL_PX,
    Backbone,
    CellMaps,
    Cells,
    coverage,
    evenly_by_object,
)
from jostle.models.end_to_end.boxes import sides
from jostle.models.segmentation_model import sampling_weight

_POINTS = 512


@dataclass(frozen=True)
class Targets:
    ids: Tensor
    """The ids are (B, H, W), and `IGNORE` where they are unsure."""

    @cached_property
    def count(self) -> int:
        """No image has a higher id."""
        return max(int(self.ids.max()), 1)

    @cached_property
    def cell_ids(self) -> Tensor:
        """A cell has the id of one of its objects' pixels, another at every step; (B, h * w)."""
        top, left = torch.randint(CELL_PX, (2,)).tolist()
        one = self.ids[:, top::CELL_PX, left::CELL_PX]
        highest = F.max_pool2d(self.ids.float(), CELL_PX).to(one.dtype)
        return torch.where((one <= 0) & (highest > 0), highest, one).flatten(1).long()

    @cached_property
    def boxes(self) -> Tensor:
        """Each id has a box, as (B, N + 1, 4). One that is absent has its corners crossed."""
        ids, ends = self.ids.clamp(min=0).long(), []
        for along in (ids, ids.mT):
            length = along.shape[2]
            seen = torch.zeros(len(ids), self.count + 1, length, device=ids.device)
            seen.scatter_(1, along, 1.0)
            steps = torch.arange(1, length + 1, device=ids.device)
            ends.append((length - (seen * steps.flip(0)).amax(-1), (seen * steps).amax(-1)))
        (left, right), (top, bottom) = ends
        return torch.stack([left, top, right, bottom], dim=-1)

    def boxes_of(self, ids: Tensor) -> Tensor:
        """Give the (B, P, 4) boxes of (B, P) ids."""
        return self.boxes.gather(1, ids[..., None].expand(-1, -1, 4))

    def members(self, index: Tensor) -> Tensor:
        """Give a (B, N, P) array that is 1 where the cell of this index is on that object."""
        ids = self.cell_ids.gather(1, index)
        return (ids[:, None] == torch.arange(1, self.count + 1, device=ids.device)[:, None]).float()


def backbone_losses(
    backbone: Backbone, maps: CellMaps, targets: Targets
) -> tuple[Losses, Cells, Tensor]:
    """Give the losses, some cells that are nearly all on objects, and those cells' indices."""
    ids, cell_ids = targets.ids, targets.cell_ids.clamp(min=0)
    known, edges = ids != IGNORE, label_edges(ids)
    wanted, weights = (
        F.pixel_unshuffle(each[:, None].float(), CELL_PX)
        for each in (ids > 0, known * (1 + 3 * edges))
    )
    errors = F.binary_cross_entropy_with_logits(maps.foreground, wanted, weights, reduction="sum")
    losses = {"foreground": 5 * errors / known.count_nonzero().clamp(min=1)}

    areas = torch.zeros(len(ids), targets.count + 1, device=ids.device)
    areas.scatter_add_(1, cell_ids, torch.ones_like(cell_ids, dtype=areas.dtype))
    chance = sampling_weight(areas).gather(1, cell_ids) * (cell_ids > 0)
    index = torch.multinomial(chance + 1e-9, _POINTS, replacement=True)
    cells, owners = backbone.cells(maps, index), cell_ids.gather(1, index)
    errors = box_errors(cells.boxes, targets.boxes_of(owners))
    losses["boxes"] = 2 * (errors * (owners > 0)).sum() / owners.count_nonzero().clamp(min=1)
    return losses, cells, index


def box_errors(boxes: Tensor, true: Tensor) -> Tensor:
    """The errors grow slowly, because a cell on an edge may take itself for the neighbour's."""
    scale = sides(true).abs().mean(dim=-1) + 2 * CELL_PX
    return torch.log1p(2 * (boxes - true).abs().sum(dim=-1) / scale)


@torch.no_grad()
def sampled_cells(backbone: Backbone, maps: CellMaps, targets: Targets) -> tuple[Tensor, Tensor]:
    """Sample each image's sure cells as inference does; give them as `padded_indices` does."""
    ids = targets.cell_ids
    covered = torch.maximum(coverage(maps), 0.3 * (ids > 0)) * (ids != IGNORE)
    everywhere = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
    return padded_indices(evenly_by_object(backbone.cells(maps, everywhere), covered, _POINTS))


def padded_indices(flags: Tensor) -> tuple[Tensor, Tensor]:
    """Index each row's flagged entries in order, padded to the longest; and say which are real."""
    longest = max(int(flags.sum(dim=1).max()), 1)
    index = (~flags).byte().argsort(dim=1, stable=True)[:, :longest]
    return index, flags.gather(1, index)
