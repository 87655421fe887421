"""Measure an image's regions, alone and in pairs. The measures are scaled to about -1 to 1."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.models.end_to_end.backbone import CELL_PX
from jostle.models.end_to_end.boxes import iou, middles, sides, size
from jostle.models.end_to_end.geometry import COLOR, DISTANCE, RELIEF, USUAL_PIXEL_M, VALID, WIDTH
from jostle.models.end_to_end.merging.blobs import Blobs, bulk, compared, moments, trace, variances
from jostle.models.end_to_end.merging.borders import seams, walk
from jostle.models.end_to_end.merging.pieces import Pieces

_NEIGHBOURS = 5
_FARTHEST = 4.0
"""Neighbours are at most this many times as far apart as they would be if they just touched."""
_UNIT_PX, _UNIT_M = 100, 0.1
_USUAL_DISTANCE_M = 0.8


class Regions(NamedTuple):
    alone: Tensor
    """These (R, A) measures are each region's own."""
    paired: Tensor
    """These (R, N, B) measures are of each region with each of its neighbours."""
    neighbours: Tensor
    """Those are the (R, N) nearest larger regions. Where there are too few, the rest are 0."""


class _Summary(NamedTuple):
    """A summary is what a region's cells come to, in the units above."""

    counts: Tensor
    flat: Blobs
    solid: Blobs
    look: Tensor
    hues: Tensor
    """These Fourier features of the colours stand for their histogram."""
    box: Tensor
    box_squares: Tensor
    features: Tensor


def measure_counts(features: int) -> tuple[int, int]:
    """Say how many measures a region has, and how many a pair has, with so many features a cell."""
    return 26 + features, 116 + 2 * features


def measure(pieces: Pieces) -> Regions:
    rows, columns = pieces.numbers.shape
    middle = [pieces.scores.new_full((), each * CELL_PX / 2 / _UNIT_PX) for each in (columns, rows)]
    summary = _summary(pieces, centre := torch.stack(middle))
    counts, flat, solid, look, hues, box, _, features = summary
    gaps, near = _nearest_larger(flat, counts)
    own = torch.arange(counts.shape[0], device=counts.device)[:, None].expand(-1, _NEIGHBOURS)
    depths = solid.mean[:, 2:] * _UNIT_M + _USUAL_DISTANCE_M
    paired = [
        gaps.clamp(max=_FARTHEST)[..., None] - 1,
        iou(box[:, None], box[near])[..., None],
        ((box[:, None] - box[near]).abs() / (size(box[near]) + 0.05)).tanh(),
        *(2 * (each[:, None] - each[near]).abs() for each in (look, hues, features)),
        *(compared(each.at(own), each.at(near)) for each in (flat, solid)),
        walk(pieces, torch.cat([flat.mean * (_UNIT_PX / CELL_PX), depths], dim=1), near),
        seams(pieces, counts, near),
    ]
    return Regions(_alone(summary, pieces.scores, centre), torch.cat(paired, dim=2), near)


def _summary(pieces: Pieces, centre: Tensor) -> _Summary:
    sensed = pieces.sensed.index_select(0, pieces.flat_index)
    places, boxes = pieces.cells.places[0] / _UNIT_PX, pieces.cells.boxes[0] / _UNIT_PX
    pixel = sensed[:, WIDTH, None].exp() * (USUAL_PIXEL_M * _UNIT_PX / _UNIT_M)
    away = (sensed[:, DISTANCE, None].exp() - _USUAL_DISTANCE_M) / _UNIT_M
    # Depth at an outline is often the background's.
    trust = sensed[:, VALID, None] * (1.05 - sensed[:, RELIEF.start, None].abs()) ** 2
    color, certainty = sensed[:, COLOR], pieces.foreground.sigmoid().mean(dim=1, keepdim=True)
    parts = (
        moments(places, torch.ones_like(trust)),
        moments(torch.cat([(places - centre) * pixel, away], dim=1), trust),
        torch.cat([sensed[:, :WIDTH], color, certainty], dim=1),
        torch.cat([(2.5 * color).sin(), (2.5 * color).cos()], dim=1),
        boxes,
        boxes * boxes,
        pieces.cells.features[0],
    )
    regions = torch.arange(pieces.scores.shape[0], device=centre.device)
    members = (pieces.owners == regions[:, None]).float()
    counts = members.sum(dim=1, keepdim=True)
    means = members @ torch.cat(parts, dim=1) / counts.clamp(min=1.0)
    flat, solid, *rest = means.split([part.shape[1] for part in parts], dim=1)
    blobs = Blobs.of(flat, counts, 2, 2e-4), Blobs.of(solid, counts, 3, 1e-3)
    return _Summary(counts, *blobs, *rest)


def _alone(summary: _Summary, scores: Tensor, centre: Tensor) -> Tensor:
    """A whole object's cells agree on its box, and fill it."""
    counts, flat, solid, look, _, box, box_squares, features = summary
    spread = (12 * variances(flat.covariance)).sqrt()
    doubt = (box_squares - box * box).clamp(min=1e-6).sqrt() / (size(box) + 0.05)
    margins = torch.cat([flat.mean - spread / 2, 2 * centre - flat.mean - spread / 2], dim=1)
    measures = [
        (counts + 1).log() / 2 - 2,
        scores[:, None],
        look,
        (8 * doubt).tanh(),
        (4 * (flat.mean - middles(box)).abs() / (sides(box) + 0.05)).tanh(),
        (spread / (sides(box) + 0.05)).log().clamp(-3, 3),
        (5 * margins.amin(dim=1, keepdim=True)).tanh(),
        *(bulk(each.covariance) / 4 + 1 for each in (flat, solid)),
        *(trace(each.covariance).log() / 2 + 1 for each in (flat, solid)),
        features,
    ]
    return torch.cat(measures, dim=1)


def _nearest_larger(flat: Blobs, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Give the (R, N) gaps to each region's neighbours, and those neighbours."""
    regions = torch.arange(counts.shape[0], device=counts.device)
    reach = (3 * trace(flat.covariance)).sqrt()
    gaps = (flat.mean[:, None] - flat.mean).norm(dim=-1) / (reach + reach.T)
    rank = counts + regions[:, None] / (counts.shape[0] + 1)
    gaps = torch.where((rank < rank.T) & (counts.T > 0) & (regions > 0), gaps, 1e3)
    gaps, near = F.pad(gaps, (0, _NEIGHBOURS), value=1e3).topk(_NEIGHBOURS, largest=False)
    return gaps, near * (gaps < _FARTHEST)
