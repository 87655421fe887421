"""The layers that the `small` backbones are built of."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.inputs import XYZ_PER_METRE

_METRES_A_PIXEL = 0.002
"""A pixel is taken to be this wide where depth does not say."""
_REACH_M = (0.05, 0.1, 0.2, 0.8)
"""Over these distances, each head's attention falls by a factor of e."""


def conv(source: int, target: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(source, target, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(target), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width, 1, dilation), conv(width, width)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.body(x))


class _Context(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width + 3 * len(_REACH_M), width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, places: Tensor, bias: Tensor) -> Tensor:
        """Update (B, N, C) tokens at (B, N, 3) places. Only offsets between places matter."""
        heads = self.attend(tokens).unflatten(-1, (3, len(_REACH_M), -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind()
        weights = (query @ key.mT * key.shape[-1] ** -0.5 + bias).softmax(dim=-1)
        offsets = weights @ places[:, None] - places[:, None]
        found = torch.cat([weights @ value, 2 * offsets], dim=-1).transpose(1, 2).flatten(2)
        tokens = tokens + self.mix(found)
        return tokens + self.feed(tokens)


class ContextBlocks(nn.ModuleList):
    """They attend over the whole image, so the ends of a half-hidden object find each other."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__(_Context(width) for _ in range(count))

    def forward(self, x: Tensor, places: Tensor) -> Tensor:
        """Update a (B, C, h, w) map, whose pixels are at these (B, 3, h, w) places."""
        places = places.flatten(2)
        reach = places.new_tensor(_REACH_M)[:, None, None] * XYZ_PER_METRE
        apart = places[..., None] - places[..., None, :]
        bias = -(apart * apart).sum(dim=1, keepdim=True).sqrt() / reach
        tokens = x.flatten(2).mT
        for block in self:
            tokens = block(tokens, places.mT, bias)
        return tokens.mT.unflatten(2, x.shape[2:])


def grid_places(x: Tensor, stride: int) -> Tensor:
    """Give the (1, 3, h, w) places of a map's pixels as if the image were flat."""
    step = stride * _METRES_A_PIXEL * XYZ_PER_METRE
    rows, columns = (torch.arange(side, device=x.device) * step for side in x.shape[2:])
    down, across = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([across, down, 0 * across])[None]
