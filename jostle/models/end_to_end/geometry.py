"""What the network sees of depth. Inverse depth is linear on any plane, so tables, walls and
shelves all read as flat, at any angle."""

import torch
from torch import Tensor
from torch.nn import functional as F

CHANNELS = 8
VALID, RELIEF, SLOPES, DISTANCE, WIDTH = 0, slice(1, 4), slice(4, 6), 6, 7
COLOR = slice(CHANNELS, CHANNELS + 3)
"""Colour follows the channels above in `CellMaps.sensed`."""
_RELIEF_M = {1: 0.006, 4: 0.015, 16: 0.05}
"""For a window of three times so many of the map's pixels, this much relief is a lot."""
USUAL_PIXEL_M = 0.0015


def geometry(depth: Tensor, focal: Tensor) -> Tensor:
    """Give (B, 8, H/2, W/2) maps of (B, 1, H, W) depth, for focal lengths of shape (B, 1, 1, 1).

    They are validity, relief at three scales, two slopes, distance, and the width of a pixel.
    """
    depth = depth[..., ::2, ::2]
    read = (depth > 0) & (depth < 1e3)  # NaN and infinity are no readings.
    valid, depth = read.to(depth.dtype), torch.where(read, depth, 1.0).clamp(0.05, 20.0)
    inverse = valid / depth
    means = {step: _mean_around(inverse, valid, step) for step in _RELIEF_M}
    squared = depth * depth
    relief = [((inverse - means[step]) * squared / m).tanh() for step, m in _RELIEF_M.items()]
    padded = F.pad(means[1], (1, 1, 1, 1), "replicate")
    gain = depth * (focal / 4)
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) * gain
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]) * gain
    shrink = 2 / (1 + across * across + down * down).sqrt()
    distance = depth.log()
    width = distance - (focal * USUAL_PIXEL_M).log()
    return torch.cat([valid, *relief, across * shrink, down * shrink, distance, width], 1) * valid


def _mean_around(values: Tensor, valid: Tensor, step: int) -> Tensor:
    """Average the valid values in a window of about 3 * `step` pixels around each."""
    both = torch.cat([values, valid], dim=1)
    both = F.pad(F.avg_pool2d(both, step) if step > 1 else both, (1, 1, 1, 1))
    both = both[..., :-2] + both[..., 1:-1] + both[..., 2:]  # ONNX Runtime's pooling is slower.
    both = both[..., :-2, :] + both[..., 1:-1, :] + both[..., 2:, :]
    if step > 1:
        both = F.interpolate(both, scale_factor=step, mode="bilinear")
    return both[:, :1] / both[:, 1:].clamp(min=1e-3)
