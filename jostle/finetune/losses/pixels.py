"""The losses on a backbone's own maps: foreground, votes and embeddings."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.finetune.data.samples import IGNORE
from jostle.models.backbones.maps import Backbone, PixelMaps, pick
from jostle.models.segmentation_model import sampling_weight

type Losses = dict[str, Tensor]
"""Losses are weighted terms, to be summed. Each is a curve in TensorBoard."""

_POINTS = 1024


@dataclass(frozen=True)
class Points:
    """Points are pixels drawn from each image, nearly all on objects."""

    embedding: Tensor
    """The embeddings are (B, P, D)."""
    members: Tensor
    """This (B, N, P) array is 1 where the point is on that object."""
    known: Tensor
    """These (B, P) flags are false where the label is unsure."""


def pixel_losses(backbone: Backbone, maps: PixelMaps, ids: Tensor) -> tuple[Losses, Points]:
    """Give the foreground and vote losses for (B, H, W) ids, and points for later losses."""
    logits = F.interpolate(maps.foreground, ids.shape[1:], mode="bilinear")[:, 0]
    known, edges = ids != IGNORE, label_edges(ids)
    errors = F.binary_cross_entropy_with_logits(
        logits, (ids > 0).float(), known * (1.0 + 3 * edges), reduction="sum"
    )
    losses = {"foreground": 2 * errors / known.count_nonzero().clamp(min=1)}

    # Each cell of the maps stands for one of its pixels, a different one at every step.
    stride = ids.shape[1] // maps.foreground.shape[2]
    top, left = torch.randint(stride, (2,)).tolist()
    ids, known, edges = (
        each[:, top::stride, left::stride].flatten(1) for each in (ids, known, edges)
    )
    ids = ids.clamp(min=0).long()
    areas = torch.zeros(len(ids), max(int(ids.max()), 1) + 1, device=ids.device)
    areas.scatter_add_(1, ids, torch.ones_like(ids, dtype=areas.dtype))
    # Edges are favoured. False foreground gets a few points, for the decoder to reject.
    on_objects = sampling_weight(areas).gather(1, ids) * (1 + 0.5 * edges)
    chance = torch.where(ids > 0, on_objects, 0.03 * (maps.foreground.detach().flatten(1) > 0))
    index = torch.multinomial(chance * known + 1e-9, _POINTS, replacement=True)
    members = F.one_hot(ids.gather(1, index), areas.shape[1])[..., 1:].mT.float()
    votes = pick(maps.votes, index)
    if votes.shape[-1]:
        losses["votes"] = 2 * _vote_loss(votes, pick(maps.places, index), members)
    embedding = backbone.embed(pick(maps.features, index), votes)
    return losses, Points(embedding, members, known.gather(1, index))


def contrast_loss(points: Points) -> Tensor:
    """Each pixel is classified among its image's object means, and the means are pushed apart."""
    members = points.members
    cosines, between, present = _cosines(points)
    chosen = (12 * cosines).masked_fill(~present[..., None], -1e4).log_softmax(dim=1)
    pull = ((2 * (0.98 - cosines).relu() - chosen) * members).sum() / members.sum().clamp(min=1)
    return pull + 2 * (between - 0.3).relu().square().sum() / present.sum().clamp(min=1)


def ucn_loss(points: Points) -> Tensor:
    """Pull pixels to within 0.02 of their mean, and push means 0.5 apart, in (1 - cosine) / 2."""
    cosines, between, present = _cosines(points)
    distances = (1 - cosines) / 2
    beyond = points.members * (distances > 0.02)
    pull = ((distances.square() * beyond).sum(dim=-1) / beyond.sum(dim=-1).clamp(min=50)).sum(-1)
    push = (between / 2).relu().square().sum(dim=(1, 2))
    count = present.sum(dim=-1).clamp(min=1)
    return 10 * (pull / count + 2 * push / (count * (count - 1)).clamp(min=1)).mean()


def _cosines(points: Points) -> tuple[Tensor, Tensor, Tensor]:
    """Give the cosines of the objects' means to the points and to each other, and which exist."""
    means = F.normalize(points.members @ points.embedding, dim=-1)
    return means @ points.embedding.mT, (means @ means.mT).triu(1), points.members.any(dim=-1)


def _vote_loss(votes: Tensor, places: Tensor, members: Tensor) -> Tensor:
    """Each pixel points at the mean of its object's visible points."""
    targets = members.mT @ (members @ places / members.sum(dim=-1, keepdim=True).clamp(min=1))
    errors = (votes - targets).abs().sum(dim=-1)
    # Bounded, because at an edge the depth may be that of the floor behind.
    return (torch.log1p(errors) * members.sum(dim=1)).sum() / members.sum().clamp(min=1)


def label_edges(ids: Tensor) -> Tensor:
    edges = torch.zeros_like(ids, dtype=torch.bool)
    edges[:, 1:-1] |= ids[:, 2:] != ids[:, :-2]
    edges[:, :, 1:-1] |= ids[:, :, 2:] != ids[:, :, :-2]
    return edges
