"""MSMFormer's training loss."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from jostle.finetune.samples import IGNORE
from jostle.models.inputs import XYZ
from jostle.models.msmformer.backbone import grid_points, sample
from jostle.models.msmformer.decoder import Queries
from jostle.models.msmformer.network import MSMFormer

_POINTS = 1024
_DECODER_POINTS = 320


def segmenter_loss(network: MSMFormer, images: Tensor, ids: Tensor) -> Tensor:
    """For (B, 11, H, W) images and (B, H, W) ids. Pixels marked `IGNORE` have no effect."""
    maps = network.backbone(images)
    height, width = ids.shape[1:]
    logits = F.interpolate(maps.foreground, (height, width), mode="bilinear")[:, 0]
    known, objects, edges = ids != IGNORE, ids > 0, _edges(ids)
    weight = known * (1.0 + 3 * edges)
    errors = F.binary_cross_entropy_with_logits(logits, objects.float(), reduction="none")
    foreground = (errors * weight).sum() / known.sum().clamp(min=1)

    flat = ids.flatten(1).clamp(min=0)
    areas = torch.zeros(len(ids), int(flat.max()) + 1, device=ids.device)
    areas.scatter_add_(1, flat, torch.ones_like(flat, dtype=areas.dtype))
    # Small objects get more than their share of the points; false foreground gets a few, so that
    # the decoder learns to reject it.
    chance = torch.where(
        flat > 0, areas.gather(1, flat) ** -0.25, 0.05 * (logits.detach().flatten(1) > 0)
    )
    index = torch.multinomial(chance * known.flatten(1) + 1e-9, _POINTS, replacement=True)
    points = grid_points(index, height, width)
    votes = sample(maps.centre, points)
    embedding = network.backbone.embed(sample(maps.features, points), votes)
    members = F.one_hot(flat.gather(1, index), areas.shape[1])[..., 1:].transpose(1, 2).float()
    if not members.any():
        return foreground

    xyz = images[:, XYZ].flatten(2).gather(2, index[:, None].expand(-1, 3, -1)).transpose(1, 2)
    few = slice(_DECODER_POINTS)
    decoded = embedding[:, few], members[..., few], known.flatten(1).gather(1, index[:, few])
    layers = network.decoder(embedding[:, few])
    hungarian = sum(_hungarian_loss(layer, *decoded) for layer in layers)
    return (
        2 * foreground
        + 2 * _vote_loss(votes, xyz, members)
        + _embedding_loss(embedding, members)
        + 0.15 * hungarian / len(layers)
    )


def _edges(ids: Tensor) -> Tensor:
    edges = torch.zeros_like(ids, dtype=torch.bool)
    down, across = ids[:, 2:] != ids[:, :-2], ids[:, :, 2:] != ids[:, :, :-2]
    edges[:, 1:-1] |= down
    edges[:, :, 1:-1] |= across
    return edges


def _means(values: Tensor, members: Tensor) -> Tensor:
    return members @ values / members.sum(dim=-1, keepdim=True).clamp(min=1)


def _vote_loss(votes: Tensor, xyz: Tensor, members: Tensor) -> Tensor:
    """Each pixel points at the mean of its object's visible points."""
    targets = members.transpose(1, 2) @ _means(xyz, members)
    errors = (votes - targets).abs().sum(dim=-1)
    # Bounded, because at an edge the depth may be that of the floor behind.
    return (torch.log1p(errors) * members.sum(dim=1)).sum() / members.sum()


def _embedding_loss(embedding: Tensor, members: Tensor) -> Tensor:
    """Each pixel is classified among its image's object means, and the means are pushed apart."""
    means = F.normalize(_means(embedding, members), dim=-1)
    present = members.any(dim=-1)
    cosines = means @ embedding.transpose(1, 2)
    chosen = (12 * cosines).masked_fill(~present[..., None], -1e4).log_softmax(dim=1)
    pull = (0.98 - cosines).relu()
    pairs = (present[:, :, None] & present[:, None]).triu(1)
    push = (means @ means.transpose(1, 2) - 0.3).relu().square() * pairs
    return ((2 * pull - chosen) * members).sum() / members.sum() + 2 * push.sum() / present.sum()


def _hungarian_loss(queries: Queries, embedding: Tensor, members: Tensor, usable: Tensor) -> Tensor:
    """2 class + 5 BCE + 5 Dice, after the best one-to-one matching of queries to objects."""
    logits = queries.mask_logits(embedding)
    usable = usable[:, None]
    targets = members.transpose(1, 2)
    bce = ((F.softplus(logits) * usable).sum(-1, keepdim=True) - logits @ targets) / _DECODER_POINTS
    masks = logits.sigmoid() * usable
    sizes = masks.sum(-1, keepdim=True) + targets.sum(1, keepdim=True)
    costs = 5 * bce + 5 * (1 - (2 * masks @ targets + 1) / (sizes + 1))

    choice = (costs - 2 * queries.logits.sigmoid()[..., None]).detach().cpu()
    matched = torch.zeros_like(choice)
    for image, present in enumerate(members.any(dim=-1).cpu()):
        rows, columns = queries.active[image].cpu().nonzero()[:, 0], present.nonzero()[:, 0]
        i, j = linear_sum_assignment(choice[image][rows][:, columns].nan_to_num())
        matched[image, rows[i], columns[j]] = 1
    matched = matched.to(costs.device)
    errors = F.binary_cross_entropy_with_logits(queries.logits, matched.sum(-1), reduction="none")
    # Few of these queries are spare, so "no object" needs no smaller weight.
    classes = (errors * queries.active).sum() / queries.active.sum()
    return 2 * classes + (costs * matched).sum() / matched.sum().clamp(min=1)
