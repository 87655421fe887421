"""Measure what lies between each of R regions and each of its (R, N) neighbours."""

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.models.end_to_end.geometry import COLOR, DISTANCE, RELIEF, SLOPES, VALID
from jostle.models.end_to_end.indexing import first, indices, take
from jostle.models.end_to_end.merging.pieces import Pieces

_STOPS = 8
_WAYS = (1, 0), (-1, 0), (0, 1), (0, -1)
_JUMPS = (-30, 0, 50), (0, -100, -150), (0, 100, 150), (30, 0, -50)
"""Of four depths across a seam, these weights give the wide step, the narrow one, and the step
that neither side's slope accounts for."""


def walk(pieces: Pieces, centres: Tensor, neighbours: Tensor) -> Tensor:
    """Go between centres, each a column, a row and a depth. Only a nearer thing hides a join."""
    steps = (torch.arange(_STOPS, device=centres.device) + 1) / (_STOPS + 1)
    ways = centres[neighbours] - centres[:, None]
    stops = centres[:, None, None] + steps[:, None] * ways[:, :, None]
    flat = stops[..., 1].long() * pieces.numbers.shape[1] + stops[..., 0].long()
    met = take(F.pad(pieces.owners, (1, 0)), take(pieces.numbers, flat))
    sensed = pieces.sensed[flat]
    own = torch.arange(centres.shape[0], device=centres.device)[:, None, None]
    flags = (each.float() for each in (met == own, met == neighbours[..., None], met == 0))
    behind, valid = sensed[..., DISTANCE].exp() - stops[..., 2], sensed[..., VALID]
    relief = sensed[..., RELIEF.start + 1]
    return torch.cat([*flags, valid, (behind / 0.025).tanh() * valid, relief], dim=-1)


def seams(pieces: Pieces, counts: Tensor, neighbours: Tensor) -> Tensor:
    """Average what lies on, and what changes across, the border that two regions share."""
    index, owners, columns = pieces.flat_index, pieces.owners, pieces.numbers.shape[1]
    ways = index.new_tensor(_WAYS)
    beside = pieces.beside(ways)
    theirs = take(F.pad(owners, (1, 0)), beside)
    crossing = ((theirs != owners[:, None]) & (theirs > 0)).flatten()
    edges = indices(crossing | first(crossing))
    cell, way = edges // len(_WAYS), ways[edges % len(_WAYS)]

    steps = (way[:, :1] + way[:, 1:] * columns) * index.new_tensor([-1, 0, 1, 2])
    line = (index[cell][:, None] + steps).clamp(min=0)
    line = torch.minimum(line, index.new_full((), pieces.sensed.shape[0] - 1))
    both = torch.stack([cell, (take(beside, edges) - 1).clamp(min=0)])
    features = F.embedding(both, pieces.cells.features[0]).mean(dim=0)
    across = _across(F.embedding(line, pieces.sensed), way)
    measures = torch.cat([across, features, torch.ones_like(across[:, :1])], dim=1)

    is_pair = neighbours[owners[cell]] == take(theirs, edges)[:, None]
    pair = owners[cell] * neighbours.shape[1] + is_pair.float().argmax(dim=1)
    measures = measures * is_pair.float().amax(dim=1, keepdim=True)
    sums = measures.new_zeros(neighbours.numel(), measures.shape[1])
    sums = sums.scatter_add(0, pair[:, None].expand_as(measures), measures)
    sums = sums.unflatten(0, (-1, neighbours.shape[1]))
    length = sums[..., -1:]
    touch = (length / (counts[:, None] + 1).sqrt()).tanh()
    return torch.cat([sums / (length + 0.5), touch], dim=-1)


def _across(lines: Tensor, way: Tensor) -> Tensor:
    """Describe (E, 4, 11) sensed values: of two cells before a seam, and two after it."""
    before, near, far, after = lines.unbind(dim=1)
    valid, change = (before * after)[:, VALID, None], after - before
    jumps = (lines[..., DISTANCE].exp() @ lines.new_tensor(_JUMPS)).tanh()
    jumps = jumps * valid * (near * far)[:, VALID, None]
    fold = (change[:, SLOPES] * way).sum(dim=1, keepdim=True) * valid
    shadow = (near + far - before - after)[:, COLOR].mean(dim=1, keepdim=True)
    changes = change[:, SLOPES].abs() * valid, change[:, COLOR].abs()
    relief = (near + far)[:, RELIEF]
    return torch.cat([valid, jumps, jumps.abs(), fold, *changes, relief, shadow], dim=1)
