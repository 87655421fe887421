"""Run XMem over frames."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.models.xmem.config import MemorySettings
from jostle.models.xmem.memory import Memory
from jostle.models.xmem.network import Encoded, XMem, aggregate

_MULTIPLE = 16


def _padding(height: int, width: int) -> tuple[int, int, int, int]:
    rows, columns = -height % _MULTIPLE, -width % _MULTIPLE
    return columns // 2, columns - columns // 2, rows // 2, rows - rows // 2


@torch.inference_mode()
def encode(network: XMem, image: Tensor) -> Encoded:
    """Pad and encode a normalised (C, H, W) image of any size."""
    padded = F.pad(image, _padding(*image.shape[1:]))[None]
    return network.encode_key(padded.contiguous(memory_format=torch.channels_last))


@torch.inference_mode()
def track(
    network: XMem, frames: Iterable[Encoded], masks: Tensor, settings: MemorySettings
) -> Iterator[Tensor]:
    """Propagate the first frame's (N, H, W) masks.

    Yields (1 + N, H, W) probabilities for every frame, the first included, background first.
    """
    height, width = masks.shape[1:]
    left, _, top, _ = padding = _padding(height, width)
    for index, frame in enumerate(frames):
        remember = index % settings.every == 0
        if index == 0:
            joint = aggregate(F.pad(masks, padding)[None]).softmax(dim=1)
            state = network.blank_state(frame, len(masks))
            value, state = network.encode_value(frame, joint[:, 1:], state)
            memory = Memory(settings, frame, value)
        else:
            logits, state = network.decode(frame, memory.read(frame), state, update=not remember)
            joint = aggregate(logits.sigmoid()).softmax(dim=1)
            if remember:
                value, state = network.encode_value(frame, joint[:, 1:], state)
                memory.add(frame, value)
        yield joint[0, :, top : top + height, left : left + width]
