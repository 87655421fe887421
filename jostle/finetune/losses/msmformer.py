"""MSMFormer's loss: Hungarian matching on every layer of the decoder."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from jostle.finetune.data.samples import IGNORE
from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.pixels import Losses, contrast_loss, pixel_losses
from jostle.models.msmformer.network import MSMFormer

_SEEDED_POINTS = 320
_PAPER_POINTS = 12_544
_NO_OBJECT_WEIGHT = 0.1


def seeded_loss(network: MSMFormer, images: Tensor, ids: Tensor, precision: Precision) -> Losses:
    """At `small` size the decoder starts from the embeddings, so they get a loss of their own."""
    with precision.mixed():
        maps = network.backbone(images)
    losses, points = pixel_losses(network.backbone, maps, ids)
    embedding = points.embedding[:, :_SEEDED_POINTS]
    members = points.members[..., :_SEEDED_POINTS]
    known = points.known[:, :_SEEDED_POINTS]
    layers = network.decoder(embedding)
    # Few of these queries are spare, so "no object" needs no smaller weight.
    spare = (layers[0].active & known.any(dim=-1, keepdim=True)).float()
    matching = [
        hungarian_loss(layer.mask_logits(embedding), layer.logits, members, known, spare)
        for layer in layers
    ]
    losses["embedding"] = contrast_loss(points)
    losses["hungarian"] = 0.15 * torch.stack(matching).mean()
    return losses


def learned_loss(network: MSMFormer, images: Tensor, ids: Tensor, precision: Precision) -> Losses:
    """At `paper` size, every layer's masks are matched to the objects at random points."""
    with precision.mixed():
        layers = network.decoder(network.backbone.embed_all(network.backbone(images)))
    points = 2 * torch.rand(len(ids), 1, _PAPER_POINTS, 2, device=ids.device) - 1

    def at_points(maps: Tensor, mode: str) -> Tensor:
        return F.grid_sample(maps, points, mode, "border", align_corners=False)[:, :, 0]

    labels = at_points(ids[:, None].float(), "nearest")[:, 0].long()
    known = labels != IGNORE
    members = F.one_hot(labels.clamp(min=0), max(int(labels.max()), 1) + 1)[..., 1:].mT.float()
    matching = []
    for layer in layers:
        masks = at_points(layer.masks, "bilinear")
        # A mask that lies mostly on unsure pixels may well be an object.
        claimed = masks.detach().sigmoid()
        judged = (claimed * known[:, None]).sum(dim=-1) >= claimed.sum(dim=-1) / 2
        spare = _NO_OBJECT_WEIGHT * judged + 1e-12
        matching.append(hungarian_loss(masks, layer.logits, members, known, spare))
    return {"hungarian": torch.stack(matching).sum()}


def hungarian_loss(
    masks: Tensor, logits: Tensor, members: Tensor, known: Tensor, spare: Tensor
) -> Tensor:
    """Give 2 class + 5 BCE + 5 Dice, after the best one-to-one matching of queries to objects.

    `masks` (B, Q, P) and `logits` (B, Q) are the queries'; `members` (B, N, P) are the objects'
    points, and only `known` (B, P) points count. `spare` (B, Q) weighs a query's class loss if it
    is left unmatched; a query of weight 0 takes no part.
    """
    known, targets = known[:, None], members.mT
    bce = (F.softplus(masks) * known).sum(-1, keepdim=True) - masks @ targets
    bce = bce / known.sum(-1, keepdim=True).clamp(min=1)
    claimed = masks.sigmoid() * known
    sizes = claimed.sum(-1, keepdim=True) + targets.sum(1, keepdim=True)
    costs = 5 * bce + 5 * (1 - (2 * claimed @ targets + 1) / (sizes + 1))

    choice = (costs - 2 * logits.sigmoid()[..., None]).detach().nan_to_num().cpu().numpy()
    chosen = np.zeros_like(choice)
    taking_part = (spare > 0).cpu().numpy(), members.any(dim=-1).cpu().numpy()
    for image, (rows, columns) in enumerate(zip(*taking_part, strict=True)):
        i, j = linear_sum_assignment(choice[image][rows][:, columns])
        chosen[image, np.flatnonzero(rows)[i], np.flatnonzero(columns)[j]] = 1
    matched = torch.from_numpy(chosen).to(costs.device)
    objects = matched.sum(dim=-1)
    weights = torch.maximum(objects, spare)
    errors = F.binary_cross_entropy_with_logits(logits, objects, weights, reduction="sum")
    mask_loss = (costs * matched).sum() / matched.sum().clamp(min=1)
    return 2 * errors / weights.sum().clamp(min=1) + mask_loss
