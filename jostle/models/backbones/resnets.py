"""The `paper` backbones, on ResNets from timm."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models import inputs
from jostle.models.backbones.maps import Backbone, PixelMaps
from jostle.models.configs import BackboneConfig

_PYRAMID_WIDTH = 256


class _ResNets(Backbone):
    trunks: nn.ModuleList
    trunk_name: str

    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        self.head = nn.Conv2d(config.embedding, 1, 1)

    def _maps(self, features: Tensor) -> PixelMaps:
        nothing = features[:, :0].float()
        return PixelMaps(self.head(features).float(), features, nothing, nothing)


class TwinResNet34(_ResNets):
    """One ResNet sees colour and one XYZ, dilated to stride 8. Their outputs are added."""

    trunk_name = "resnet34"

    def __init__(self, config: BackboneConfig) -> None:
        super().__init__(config)
        self.trunks = nn.ModuleList(
            timm.create_model(self.trunk_name, features_only=True, output_stride=8) for _ in "cd"
        )
        self.narrow = nn.ModuleList(nn.Conv2d(512, config.embedding, 1) for _ in "cd")

    def forward(self, image: Tensor) -> PixelMaps:
        parts = zip(self.narrow, self.trunks, (image[:, :3], image[:, inputs.XYZ]), strict=True)
        color, depth = (narrow(trunk(channels)[-1]) for narrow, trunk, channels in parts)
        return self._maps(color + depth)


class PyramidResNet50(_ResNets):
    """A ResNet-50 feeds a multi-scale pixel decoder to stride 4: a plain feature pyramid."""

    trunk_name = "resnet50"

    def __init__(self, config: BackboneConfig) -> None:
        super().__init__(config)
        self.trunks = nn.ModuleList([timm.create_model(self.trunk_name, features_only=True)])
        self.lateral = nn.ModuleList(_normed(width, 1) for width in (2048, 1024, 512, 256))
        self.smooth = nn.ModuleList(_normed(_PYRAMID_WIDTH, 3) for _ in self.lateral)
        self.narrow = nn.Conv2d(_PYRAMID_WIDTH, config.embedding, 3, padding=1)

    def forward(self, image: Tensor) -> PixelMaps:
        x = None
        levels = self.trunks[0](image)[:0:-1]
        for lateral, smooth, level in zip(self.lateral, self.smooth, levels, strict=True):
            above = 0 if x is None else F.interpolate(x, scale_factor=2, mode="bilinear")
            x = torch.relu(smooth(lateral(level) + above))
        return self._maps(self.narrow(x))


def _normed(source: int, kernel: int) -> nn.Sequential:
    layer = nn.Conv2d(source, _PYRAMID_WIDTH, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(layer, nn.GroupNorm(32, _PYRAMID_WIDTH))
