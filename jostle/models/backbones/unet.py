"""The `small` backbone: a U-Net whose pixels vote for their objects' centres."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models import inputs
from jostle.models.backbones.blocks import ContextBlocks, Residual, conv, grid_places
from jostle.models.backbones.maps import Backbone, PixelMaps
from jostle.models.configs import BackboneConfig

_WAVES = 16
_VOTE_BANDWIDTH_M = 0.05


class UNet(Backbone):
    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        a, b, c, d = config.widths
        self.down = nn.ModuleList(
            [
                nn.Sequential(conv(inputs.CHANNELS[config.encoding], a, 2), conv(a, a)),
                nn.Sequential(conv(a, b, 2), Residual(b)),
                nn.Sequential(conv(b, c, 2), Residual(c)),
                nn.Sequential(conv(c, d, 2), Residual(d), Residual(d, 2)),
            ]
        )
        self.context = ContextBlocks(d, config.context)
        self.narrow = nn.ModuleList(nn.Conv2d(x, y, 1) for x, y in ((d, c), (c, b), (b, a)))
        self.up = nn.ModuleList([Residual(c), conv(b, b), conv(a, a)])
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
            x = self.context(x, F.avg_pool2d(_places(image) if places is None else places, 8))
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


def _places(image: Tensor) -> Tensor:
    """Give (B, 3, H/2, W/2) points in the table's frame or, with colour alone, in the image's."""
    if image.shape[1] > 3:
        return F.avg_pool2d(image[:, inputs.XYZ], 2)
    return grid_places(image[..., ::2, ::2], 2).expand(len(image), -1, -1, -1)
