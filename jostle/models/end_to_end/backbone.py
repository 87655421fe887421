"""The front end that both networks share. It works on cells of 4x4 pixels."""

from typing import NamedTuple, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.backbones.blocks import ContextBlocks, Residual, conv, grid_places
from jostle.models.backbones.maps import pick
from jostle.models.configs import EndToEndConfig
from jostle.models.end_to_end import geometry
from jostle.models.end_to_end.boxes import sides

CELL_PX = 4
STRIDE = 32
"""The sides of an input must be multiples of this."""
_TRUNK_WIDTHS = 32, 64, 96
_USUAL_SIDE_PX = 48
_PLASTIC_NUMBER = 1.32471796
"""Steps of its inverse powers spread thresholds evenly over a grid: Roberts's R2 sequence."""


class CellMaps(NamedTuple):
    foreground: Tensor
    """These (B, 16, h, w) logits say which of each cell's pixels are on an object."""
    features: Tensor
    """The features are (B, C, h, w)."""
    sensed: Tensor
    """These (B, 11, h, w) maps are the geometry and then the colour, at each cell's middle."""


class Cells(NamedTuple):
    """These are some cells of each image, with what they say of the objects that they are on."""

    features: Tensor
    """The features are (B, P, C)."""
    places: Tensor
    """The cells' middles are at these (B, P, 2) x and y, in pixels from the image's corner."""
    boxes: Tensor
    """Their objects have these (B, P, 4) boxes: left, top, right and bottom."""

    def at(self, index: Tensor) -> Cells:
        """Pick the same (P',) cells of each image."""
        return Cells(*(each.index_select(1, index) for each in self))


class _Trunk(nn.Module):
    """MobileNetV4's first stages stay as ImageNet left them, so that they know real pictures."""

    published = "mobilenetv4_conv_small.e2400_r224_in1k"

    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model(self.published)
        self.conv_stem, self.bn1 = whole.get_submodule("conv_stem"), whole.get_submodule("bn1")
        self.blocks = nn.ModuleList(whole.get_submodule(f"blocks.{index}") for index in range(3))
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, color: Tensor) -> list[Tensor]:
        """Give the features at strides 4, 8 and 16."""
        x = self.bn1(self.conv_stem(color))
        return [x := block(x) for block in self.blocks]


class Backbone(nn.Module):
    """A U-Net over depth and colour takes in the trunk's features at each stride."""

    def __init__(self, config: EndToEndConfig) -> None:
        super().__init__()
        a, b, c, d = config.widths
        self.trunk = _Trunk()
        self.color = nn.Conv2d(3, a, CELL_PX, CELL_PX, bias=False)
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(source, target, 1, bias=False), nn.BatchNorm2d(target))
            for source, target in zip(_TRUNK_WIDTHS, (a, b, c), strict=True)
        )
        sources = geometry.CHANNELS, a, b, c
        self.down = nn.ModuleList(
            conv(source, target, 2)[:2]
            for source, target in zip(sources, config.widths, strict=True)
        )
        self.stages = nn.ModuleList([nn.Identity(), conv(b, b), Residual(c), Residual(d)])
        self.context = ContextBlocks(d, config.context)
        self.narrow = nn.ModuleList(nn.Conv2d(x, y, 1) for x, y in ((d, c), (c, b), (b, a)))
        self.up = nn.ModuleList([Residual(c), conv(b, b), conv(a, config.features)])
        self.pixel_predictor = nn.Conv2d(config.features, CELL_PX**2 + 3, 1)
        self.box_predictor = nn.Linear(config.features, 4)
        for layer in (self.pixel_predictor, self.box_predictor):
            nn.init.normal_(layer.weight, std=0.01)
        self.centring: Tensor
        kernel = torch.block_diag(*[4 * (torch.eye(CELL_PX**2) - 1 / CELL_PX**2)] * 3)
        self.register_buffer("centring", kernel.reshape(-1, 3, CELL_PX, CELL_PX), persistent=False)

    def forward(self, color: Tensor, depth: Tensor, focal: Tensor) -> CellMaps:
        """Take (B, 3, H, W) colour as ImageNet's networks do, and what `geometry` takes."""
        seen = [lateral(x) for lateral, x in zip(self.lateral, self.trunk(color), strict=True)]
        seen[0] = seen[0] + self.color(color)
        with torch.autocast(depth.device.type, enabled=False):
            x = geometry.geometry(depth, focal).contiguous(memory_format=torch.channels_last)
        sensed = torch.cat([x[..., 1::2, 1::2], color[..., 2::CELL_PX, 2::CELL_PX]], dim=1)
        skips = []
        for level, (down, stage) in enumerate(zip(self.down, self.stages, strict=True)):
            x = down(x) + seen[level] if level < len(seen) else down(x)
            skips.append(x := stage(F.relu(x)))
        x = self.context(x, grid_places(x, STRIDE))
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = up(skip + F.interpolate(narrow(x), scale_factor=2, mode="bilinear"))
        return CellMaps(self._foreground(x, color), x, sensed)

    def _foreground(self, features: Tensor, color: Tensor) -> Tensor:
        """Each cell also says which way its object's colour lies, so edges follow the picture's."""
        logits, towards = self.pixel_predictor(features).float().split([CELL_PX**2, 3], dim=1)
        # This convolution gives each pixel less its cell's mean, and is quicker than reshaping.
        for kernel, weight in zip(self.centring.chunk(3), towards.chunk(3, dim=1), strict=True):
            logits = logits + F.conv2d(color, kernel, stride=CELL_PX) * weight
        return logits

    def cells(self, maps: CellMaps, index: Tensor) -> Cells:
        """Read the cells at (B, P) flat indices."""
        columns, features = maps.features.shape[3], pick(maps.features, index).float()
        down = index // columns
        places = (torch.stack([index - down * columns, down], dim=-1) + 0.5) * CELL_PX
        offsets, logs = self.box_predictor(features).chunk(2, dim=-1)
        half = _USUAL_SIDE_PX / 2 * logs.clamp(-3.0, 3.0).exp()
        middles = places + half * offsets
        return Cells(features, places, torch.cat([middles - half, middles + half], dim=-1))


def coverage(maps: CellMaps) -> Tensor:
    """Give the share of each cell that is foreground, as (B, h * w)."""
    return (maps.foreground > 0).float().mean(dim=1).flatten(1)


def evenly_by_object(cells: Cells, covered: Tensor, limit: int) -> Tensor:
    """Flag up to about `limit` of the (B, P) cells, so that each object gets twice its width in
    cells. Small objects then have their say, and a crowd costs what it needs."""
    width, height = sides(cells.boxes.detach()).unbind(dim=-1)
    chance = covered * (2 * CELL_PX / (width * height).sqrt()).clamp(max=1.0)
    chance = chance * (limit / chance.sum(dim=-1, keepdim=True).clamp(min=float(limit)))
    # Each cell has a fixed threshold, so a change in one part of the image leaves the rest alone.
    x, y = (cells.places / CELL_PX).unbind(dim=-1)
    threshold = x / _PLASTIC_NUMBER + y / _PLASTIC_NUMBER**2
    return chance > threshold - threshold.floor()
