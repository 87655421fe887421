"""Mask R-CNN's loss, from torchvision's parts. Its own `forward` has no way to ignore pixels."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.models.detection.rpn import concat_box_prediction_layers

from jostle.finetune.data.samples import IGNORE
from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.pixels import Losses
from jostle.models.maskrcnn import MaskRCNN
from jostle.vision.masks import bounding_boxes

_MAX_UNSURE = 0.3
"""A box with more of it unsure may hold an object, so it is no example of background."""
_MASKS_AN_IMAGE = {"small": 6, "paper": 128}


def maskrcnn_loss(network: MaskRCNN, images: Tensor, ids: Tensor, precision: Precision) -> Losses:
    with precision.mixed():
        features = network.features(images)
    features = {name: level.float() for name, level in features.items()}
    sizes = [tuple(images.shape[2:])] * len(images)
    targets = [_target(image, network.classes) for image in ids]
    proposals, losses = _proposal_losses(network, ImageList(images, sizes), features, targets, ids)

    if network.pixel_predictor is not None:
        classes = torch.where(ids > 0, _class_of(ids, network.classes), ids).long()
        logits = F.interpolate(network.pixel_predictor(features["fine"]), sizes[0], mode="bilinear")
        losses["pixels"] = 4 * F.cross_entropy(logits, classes, ignore_index=IGNORE)

    heads = network.roi_heads
    proposals = [boxes[_sure(boxes, image)] for boxes, image in zip(proposals, ids, strict=True)]
    proposals, matches, labels, offsets = heads.select_training_samples(proposals, targets)
    if sum(map(len, proposals)):
        pooled = heads.box_roi_pool(features, proposals, sizes)
        predicted = heads.box_predictor(heads.box_head(pooled))
        losses["class"], losses["box"] = fastrcnn_loss(*predicted, labels, offsets)

    boxes, wanted = [], []
    for image, target in enumerate(targets):
        chosen = labels[image].nonzero()[:, 0]
        chosen = chosen[torch.randperm(len(chosen))[: _MASKS_AN_IMAGE[network.config.size]]]
        boxes.append(proposals[image][chosen])
        wanted.append(target["ids"][matches[image][chosen]])
    if sum(map(len, boxes)) > 1:
        pooled = heads.mask_roi_pool(features, boxes, sizes)
        with precision.mixed():
            logits = heads.mask_predictor(heads.mask_head(pooled))
        logits = logits[torch.arange(len(logits)), _class_of(torch.cat(wanted), network.classes)]
        side = logits.shape[-1]
        under = torch.cat([_under(*each, side) for each in zip(boxes, ids, strict=True)])
        inside, known = under == torch.cat(wanted)[:, None, None], under != IGNORE
        errors = F.binary_cross_entropy_with_logits(
            logits.float(), inside.float(), known.float(), reduction="sum"
        )
        losses["mask"] = 2 * errors / known.sum().clamp(min=1)
    return losses


def _proposal_losses(
    network: MaskRCNN,
    images: ImageList,
    features: dict[str, Tensor],
    targets: list[dict[str, Tensor]],
    ids: Tensor,
) -> tuple[list[Tensor], Losses]:
    rpn, levels = network.rpn, list(network.proposing(features).values())
    logits, shifts = rpn.head(levels)
    anchors, counts = rpn.anchor_generator(images, levels), [level[0].numel() for level in logits]
    logits, shifts = concat_box_prediction_layers(logits, shifts)
    proposals = rpn.box_coder.decode(shifts.detach(), anchors).view(len(ids), -1, 4)
    proposals, _ = rpn.filter_proposals(proposals, logits, images.image_sizes, counts)
    labels, matched = rpn.assign_targets_to_anchors(anchors, targets)
    for label, boxes, image in zip(labels, anchors, ids, strict=True):
        label[(label == 0) & ~_sure(boxes, image)] = -1
    if not any((label >= 0).any() for label in labels):
        return proposals, {"objectness": 0 * logits.sum()}
    offsets = rpn.box_coder.encode(matched, anchors)
    objectness, box = rpn.compute_loss(logits, shifts, labels, offsets)
    return proposals, {"objectness": objectness, "proposal": box}


def _class_of(ids: Tensor, classes: int) -> Tensor:
    """Ids take the classes in turn."""
    return (ids.long() - 1) % classes + 1


def _target(ids: Tensor, classes: int) -> dict[str, Tensor]:
    found = bounding_boxes(ids.cpu().numpy()).items()
    rows = [(box[1].start, box[0].start, box[1].stop, box[0].stop, i) for i, box in found]
    table = torch.tensor(rows, dtype=torch.float32, device=ids.device).reshape(-1, 5)
    table = table[(table[:, 2:4] - table[:, :2] >= 3).all(dim=1)]
    labels = _class_of(table[:, 4], classes)
    # torchvision checks that there are masks, but only the ids are read here.
    return {"boxes": table[:, :4], "labels": labels, "ids": table[:, 4], "masks": labels}


def _sure(boxes: Tensor, ids: Tensor) -> Tensor:
    """Say which of the (N, 4) boxes are not in doubt."""
    total = F.pad((ids == IGNORE).float().cumsum(0).cumsum(1), (1, 0, 1, 0))
    limits = boxes.new_tensor(ids.shape[::-1] * 2)
    left, top, right, bottom = torch.minimum(boxes.clamp(min=0), limits).long().T
    unsure = total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]
    return unsure <= _MAX_UNSURE * (right - left) * (bottom - top)


def _under(boxes: Tensor, ids: Tensor, side: int) -> Tensor:
    """Sample the ids on a grid over each box, as (N, side, side)."""
    steps = (torch.arange(side, device=ids.device) + 0.5) / side
    spots = boxes[:, :2, None] + (boxes[:, 2:] - boxes[:, :2])[..., None] * steps
    columns = spots[:, 0, None, :].long().clamp(0, ids.shape[1] - 1)
    return ids[spots[:, 1, :, None].long().clamp(0, ids.shape[0] - 1), columns]
