"""XMem's training loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.models.xmem.memory import rows, similarity
from jostle.models.xmem.network import Encoded, XMem, aggregate


def propagator_loss(network: XMem, images: Tensor, masks: Tensor, deep: bool) -> Tensor:
    """Propagate the first frame's masks through (T, B, C, H, W) images; masks are (T, B, N, H, W).

    `deep` chooses which of the two sensory updates runs between frames, so both get trained.
    """
    count, batch, objects = masks.shape[:3]
    flat = images.flatten(0, 1).contiguous(memory_format=torch.channels_last)
    together = network.encode_key(flat)
    image, key, shrinkage, selection, *features = (
        maps.chunk(count) for maps in (together.image, *together[2:], *together.features)
    )
    frames = [
        Encoded(image[t], [scale[t] for scale in features], key[t], shrinkage[t], selection[t])
        for t in range(count)
    ]
    state = network.blank_state(frames[0], objects)
    value, state = network.encode_value(frames[0], masks[0], state)
    values, loss = [value], images.new_zeros(())
    for t in range(1, count):
        keys = torch.cat([rows(maps) for maps in key[: len(values)]], dim=1)
        shrinkages = torch.cat([rows(maps) for maps in shrinkage[: len(values)]], dim=1)
        scores = similarity(keys, shrinkages, rows(key[t]), rows(selection[t]))
        stored = torch.cat([rows(v.reshape(batch, -1, *v.shape[2:])) for v in values], dim=1)
        affinity = scores.softmax(dim=-1)
        readout = (affinity @ stored).transpose(1, 2).reshape(value.shape)
        last = t == count - 1
        logits, state = network.decode(frames[t], readout, state, update=not (deep or last))
        loss = loss + _mask_loss(logits, masks[t])
        if t == 1:
            loss = loss + _matching_loss(affinity, masks[0], masks[1], network.config.stride)
        if deep and not last:
            joint = aggregate(logits.detach().sigmoid()).softmax(dim=1)
            value, state = network.encode_value(frames[t], joint[:, 1:], state)
            values.append(value)
    return loss


def _mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    probabilities = logits.sigmoid()
    shared, sizes = (probabilities * masks).sum(dim=(2, 3)), (probabilities + masks).sum(dim=(2, 3))
    dice = 1 - (2 * shared + 20) / (sizes + 20)
    return 5 * F.binary_cross_entropy_with_logits(logits, masks) + dice.mean()


def _matching_loss(affinity: Tensor, before: Tensor, after: Tensor, stride: int) -> Tensor:
    """The affinity alone should propagate the masks. This teaches the keys from the first step."""
    before, after = (rows(F.avg_pool2d(masks, stride)) for masks in (before, after))
    propagated = (affinity @ before).clamp(1e-4, 1 - 1e-4)
    return 3 * F.binary_cross_entropy(propagated, after)
