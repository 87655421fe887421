"""Boxes are (..., 4) tensors of left, top, right and bottom, in pixels."""

import torch
from torch import Tensor


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def middles(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size(boxes: Tensor) -> Tensor:
    """Give the root mean square of each box's sides, as (..., 1)."""
    return sides(boxes).square().mean(dim=-1, keepdim=True).sqrt()


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Give the intersection over union of boxes whose shapes broadcast."""
    a, b = first.unbind(dim=-1), second.unbind(dim=-1)
    width = (torch.minimum(a[2], b[2]) - torch.maximum(a[0], b[0])).relu()
    height = (torch.minimum(a[3], b[3]) - torch.maximum(a[1], b[1])).relu()
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width * height / (areas - width * height).clamp(min=1e-3)


def beyond(boxes: Tensor, places: Tensor) -> Tensor:
    """Give how far outside (..., K, 4) boxes (..., P, 2) places are, in box sizes; (..., K, P)."""
    left, top, right, bottom = boxes[..., None].unbind(dim=-2)
    x, y = places[..., None, :, :].unbind(dim=-1)
    across, down = torch.maximum(left - x, x - right), torch.maximum(top - y, y - bottom)
    return torch.maximum(across, down).relu() / size(boxes)
