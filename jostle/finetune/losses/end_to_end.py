"""The losses of the end-to-end MSMFormer and Mask R-CNN. Both add to the backbone's own."""

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.finetune.data.samples import IGNORE
from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.cells import (
    Targets,
    backbone_losses,
    box_errors,
    padded_indices,
    sampled_cells,
)
from jostle.finetune.losses.merging import merging_loss
from jostle.finetune.losses.msmformer import hungarian_loss
from jostle.finetune.losses.pixels import Losses, Points, contrast_loss
from jostle.models.end_to_end import msmformer
from jostle.models.end_to_end.backbone import CellMaps, Cells
from jostle.models.end_to_end.boxes import iou
from jostle.models.end_to_end.maskrcnn import MaskRCNN
from jostle.models.end_to_end.network import EndToEndModel

_PROPOSALS_AN_IMAGE, _MASKS_AN_IMAGE = 48, 8


def end_to_end_loss(
    network: EndToEndModel, images: Tensor, ids: Tensor, precision: Precision
) -> Losses:
    """The heads get the cells that inference would give them, false foreground included."""
    with precision.mixed():
        maps = network.maps(images[:, :3].clone(), images[:, 3:4], images[:, 4:, :1, :1])
    targets = Targets(ids)
    losses, cells, index = backbone_losses(network.backbone, maps, targets)
    losses["merging"] = merging_loss(network, maps, ids)
    if isinstance(network, MaskRCNN):
        return losses | _maskrcnn_losses(network, maps, targets)
    assert isinstance(network, msmformer.MSMFormer)
    known = (targets.cell_ids != IGNORE).gather(1, index)
    losses["embedding"] = contrast_loss(Points(network.embed(cells), targets.members(index), known))
    return losses | {"hungarian": 0.25 * _decoder_loss(network, maps, targets)}


def _decoder_loss(network: msmformer.MSMFormer, maps: CellMaps, targets: Targets) -> Tensor:
    index, present = sampled_cells(network.backbone, maps, targets)
    cells = network.backbone.cells(maps, index)
    points = msmformer.Points(cells, network.embed(cells))
    modes = msmformer.find_modes(points.embedding, present)
    distinct, active = padded_indices(modes.distinct)
    chosen = torch.arange(len(index), device=index.device)[:, None], distinct
    modes = msmformer.Modes(modes.centres[chosen], modes.traits[chosen], active)
    members = targets.members(index) * present[:, None]
    matching = [
        hungarian_loss(layer.mask_logits(points), layer.logits, members, present, active.float())
        for layer in network.decode(points, present, modes)
    ]
    return torch.stack(matching).mean()


def _maskrcnn_losses(network: MaskRCNN, maps: CellMaps, targets: Targets) -> Losses:
    """A proposal stands for the object that its cell is on. Both scores learn the box's IoU."""
    index, present = sampled_cells(network.backbone, maps, targets)
    cells, owners = (
        network.backbone.cells(maps, index),
        targets.cell_ids.gather(1, index).clamp(min=0),
    )
    true, boxes = targets.boxes_of(owners), cells.boxes.detach()
    objectness = network.objectness(cells.features)[..., 0]
    errors = F.binary_cross_entropy_with_logits(
        objectness, iou(boxes, true) * (owners > 0), present.float(), reduction="sum"
    )
    losses = {"objectness": errors / present.sum().clamp(min=1)}

    pairs = []
    for image, count in enumerate(present.sum(dim=1).tolist()):
        best = network.propose(boxes[image, :count], objectness[image, :count].detach())
        best = best[torch.randperm(len(best))[:_PROPOSALS_AN_IMAGE]]
        pairs.append(torch.stack([torch.full_like(best, image), best]))
    images, _ = chosen = tuple(torch.cat(pairs, dim=1))
    if not len(images):
        return losses
    pooling_map, true, owner = network.pooling_map(maps), true[chosen], owners[chosen]
    logits, refined = network.refine(pooling_map, images.float(), boxes[chosen])
    fit = iou(refined.detach(), true) * (owner > 0)
    losses["class"] = F.binary_cross_entropy_with_logits(logits, (2.5 * fit - 1).clamp(0, 1))
    losses["box"] = (box_errors(refined, true) * (owner > 0)).mean()

    good = (fit > 0.45).nonzero()[:, 0]
    good = good[torch.randperm(len(good))[: _MASKS_AN_IMAGE * len(index)]]
    if len(good) > 1:
        images = images[good]
        theirs = Cells(cells.features[:1], cells.places[images], boxes[images])
        masks = network.mask_logits(pooling_map, images.float(), refined[good].detach(), theirs)
        inside, known = (owners[images] == owner[good, None]) & present[images], present[images]
        errors = F.binary_cross_entropy_with_logits(masks, inside.float(), reduction="none")
        losses["mask"] = ((errors * known).sum(dim=1) / (inside.sum(dim=1) + 4)).log1p().mean()
    return losses
