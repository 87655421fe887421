"""The `small` backbone: a U-Net whose pixels vote for their objects' centres."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models import inputs
from jostle.models.backbones.maps import Backbone, PixelMaps
from jostle.models.configs import BackboneConfig

_WAVES = 16
_VOTE_BANDWIDTH_M = 0.05
_METRES_A_PIXEL = 0.002
"""A pixel is taken to be this wide where there is no depth."""
_REACH_M = (0.05, 0.1, 0.2, 0.8)
"""Over these distances, each head's attention falls by a factor of e."""


def conv(source: int, target: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(source, target, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(target), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width, 1, dilation), conv(width, width)[:2])

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.body(x))


class _Context(nn.Module):
    """It attends over the whole image, so that the ends of a half-hidden object find each other."""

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


class UNet(Backbone):
    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        a, b, c, d = config.widths
        self.down = nn.ModuleList(
            [
                nn.Sequential(conv(inputs.CHANNELS[config.encoding], a, 2), conv(a, a)),
                nn.Sequential(conv(a, b, 2), _Residual(b)),
                nn.Sequential(conv(b, c, 2), _Residual(c)),
                nn.Sequential(conv(c, d, 2), _Residual(d), _Residual(d, 2)),
            ]
        )
        self.context = nn.ModuleList(_Context(d) for _ in range(config.context))
        self.narrow = nn.ModuleList(nn.Conv2d(x, y, 1) for x, y in ((d, c), (c, b), (b, a)))
        self.up = nn.ModuleList([_Residual(c), conv(b, b), conv(a, a)])
        self.head = nn.Conv2d(a, 4, 1)
        self.look = nn.Linear(a, config.embedding)
        self.place = nn.Linear(2 * _WAVES, config.embedding, bias=False)
        self.waves: Tensor
        spread = _VOTE_BANDWIDTH_M * inputs.XYZ_PER_METRE
        self.register_buffer("waves", torch.randn(3, _WAVES) / spread)

    def forward(self, image: Tensor) -> PixelMaps:
        places = _places(image)
        features = self.pyramid(image, places)[-1]
        out = self.head(features).float()
        return PixelMaps(out[:, :1], features, places, places + 0.2 * out[:, 1:])

    def pyramid(self, image: Tensor, places: Tensor | None = None) -> list[Tensor]:
        """Give the features at strides 8, 4 and 2."""
        skips, x = [], image
        for stage in self.down:
            skips.append(x := stage(x))
        if self.context:
            x = self._in_context(x, _places(image) if places is None else places)
        levels = []
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            levels.append(x := up(skip + F.interpolate(narrow(x), scale_factor=2, mode="bilinear")))
        return levels

    def embed(self, features: Tensor, votes: Tensor) -> Tensor:
        # Random Fourier features of the votes: their dot product falls with the votes' distance,
        # which keeps look-alikes in different places apart on the sphere.
        phase = votes @ self.waves
        place = self.place(torch.cat([phase.sin(), phase.cos()], dim=-1))
        return F.normalize(self.look(features.float()) + place, dim=-1)

    def _in_context(self, x: Tensor, places: Tensor) -> Tensor:
        places = F.avg_pool2d(places, 8).flatten(2).mT
        reach = places.new_tensor(_REACH_M)[:, None, None] * inputs.XYZ_PER_METRE
        bias = -torch.cdist(places, places)[:, None] / reach
        tokens = x.flatten(2).mT
        for block in self.context:
            tokens = block(tokens, places, bias)
        return tokens.mT.unflatten(2, x.shape[2:])


def _places(image: Tensor) -> Tensor:
    """Give (B, 3, H/2, W/2) points in the table's frame or, with colour alone, in the image's."""
    if image.shape[1] > 3:
        return F.avg_pool2d(image[:, inputs.XYZ], 2)
    step = 2 * _METRES_A_PIXEL * inputs.XYZ_PER_METRE
    rows = torch.arange(image.shape[2] // 2, device=image.device) * step
    columns = torch.arange(image.shape[3] // 2, device=image.device) * step
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, 0 * x]).expand(len(image), -1, -1, -1)
