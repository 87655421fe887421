"""A U-Net that gives every pixel a foreground logit and a place on the unit hypersphere."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models import inputs
from jostle.models.msmformer.config import MSMFormerConfig

STRIDE = 16
_WAVES = 16
_VOTE_BANDWIDTH_M = 0.05


class PixelMaps(NamedTuple):
    """At half the input's size."""

    foreground: Tensor
    """(B, 1, h, w) logits."""
    features: Tensor
    """(B, C, h, w)."""
    centre: Tensor
    """(B, 3, h, w): each pixel's vote for its object's centre, in the XYZ channels' units."""


def _conv(source: int, target: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(source, target, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(target), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(width, width, 1, dilation), _conv(width, width)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.body(x))


class UNet(nn.Module):
    def __init__(self, config: MSMFormerConfig) -> None:
        super().__init__()
        a, b, c, d = config.widths
        self.down = nn.ModuleList(
            [
                nn.Sequential(_conv(inputs.CHANNELS, a, 2), _conv(a, a)),
                nn.Sequential(_conv(a, b, 2), _Residual(b)),
                nn.Sequential(_conv(b, c, 2), _Residual(c)),
                nn.Sequential(_conv(c, d, 2), _Residual(d), _Residual(d, 2)),
            ]
        )
        self.narrow = nn.ModuleList(nn.Conv2d(x, y, 1) for x, y in ((d, c), (c, b), (b, a)))
        self.up = nn.ModuleList([_Residual(c), _conv(b, b), _conv(a, a)])
        self.head = nn.Conv2d(a, 4, 1)
        self.look = nn.Linear(a, config.embedding)
        self.place = nn.Linear(2 * _WAVES, config.embedding, bias=False)
        self.waves: Tensor
        spread = _VOTE_BANDWIDTH_M * inputs.XYZ_PER_METRE
        self.register_buffer("waves", torch.randn(3, _WAVES) / spread)

    def forward(self, image: Tensor) -> PixelMaps:
        """`image` is (B, 11, H, W), with H and W multiples of `STRIDE`."""
        skips, x = [], image
        for stage in self.down:
            skips.append(x := stage(x))
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = up(skip + F.interpolate(narrow(x), scale_factor=2, mode="bilinear"))
        out = self.head(x)
        centre = F.avg_pool2d(image[:, inputs.XYZ], 2) + 0.2 * out[:, 1:4]
        return PixelMaps(out[:, :1], x, centre)

    def embed(self, features: Tensor, centre: Tensor) -> Tensor:
        """Unit embeddings (..., D) of pixels, from their features (..., C) and votes (..., 3)."""
        # Random Fourier features of the votes: their dot product falls with the votes' distance,
        # which keeps look-alikes in different places apart on the sphere.
        phase = centre @ self.waves
        place = self.place(torch.cat([phase.sin(), phase.cos()], dim=-1))
        return F.normalize(self.look(features) + place, dim=-1)


def sample(maps: Tensor, points: Tensor) -> Tensor:
    """(B, P, C) values of (B, C, h, w) maps at (B, P, 2) points given as x, y from -1 to 1."""
    values = F.grid_sample(maps, points[:, None], padding_mode="border", align_corners=False)
    return values[:, :, 0].transpose(1, 2)


def grid_points(index: Tensor, height: int, width: int) -> Tensor:
    """The centres of the pixels with these flat indices, as `sample` takes them."""
    columns, rows = index % width, index // width
    return torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], dim=-1)
