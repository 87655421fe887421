"""XMem's building blocks. Attribute names are those of the authors' checkpoints.

Image features are (B, C, H, W). Object features are (B * N, C, H, W), grouped by image.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.resnet import BasicBlock, Bottleneck

from jostle.models.xmem.config import EncoderConfig


def conv3(source: int, target: int) -> nn.Conv2d:
    return nn.Conv2d(source, target, 3, padding=1)


def for_each_object(image_features: Tensor, objects: Tensor) -> Tensor:
    repeated = image_features.repeat_interleave(len(objects) // len(image_features), dim=0)
    return repeated.contiguous(memory_format=torch.channels_last)


class _Projection(nn.Conv2d):
    """This strided 1x1 convolution stands in for oneDNN's, which corrupts memory in the backward
    pass when it has few channels and they come last."""

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(input[..., :: self.stride[0], :: self.stride[1]], self.weight)


class ResNetTrunk(nn.Module):
    """The trunk gives features at a quarter of `stride`, half of it, and all of it."""

    def __init__(self, channels: int, config: EncoderConfig, stride: int, first: str) -> None:
        super().__init__()
        block = Bottleneck if config.bottleneck else BasicBlock
        width, kernel = config.widths[0], 7 if stride == 16 else 3
        self.conv1 = nn.Conv2d(channels, width, kernel, 2, kernel // 2, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.pool = nn.MaxPool2d(3, 2, 1) if stride == 16 else nn.Identity()
        self.stages = (first, "layer2", "layer3")
        self.widths = [planes * block.expansion for planes in config.widths]
        for index, name in enumerate(self.stages):
            planes, out, step = config.widths[index], self.widths[index], 2 if index else 1
            shortcut = None
            if step != 1 or width != out:
                projection = _Projection(width, out, 1, step, bias=False)
                shortcut = nn.Sequential(projection, nn.BatchNorm2d(out))
            rest = [block(out, planes) for _ in range(config.depths[index] - 1)]
            self.add_module(name, nn.Sequential(block(width, planes, step, shortcut), *rest))
            width = out

    def features(self, image: Tensor) -> list[Tensor]:
        x = self.pool(F.relu(self.bn1(self.conv1(image))))
        return [x := self.get_submodule(name)(x) for name in self.stages]


class Residual(nn.Module):
    def __init__(self, source: int, target: int) -> None:
        super().__init__()
        self.downsample = nn.Identity() if source == target else conv3(source, target)
        self.conv1, self.conv2 = conv3(source, target), conv3(target, target)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(F.relu(self.conv1(F.relu(x)))) + self.downsample(x)


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


class CBAM(nn.Module):
    """CBAM gates the channels, and then the positions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(width // 16, 4)
        layers = nn.Flatten(), nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)
        self.ChannelGate = _named(mlp=nn.Sequential(*layers))
        self.SpatialGate = _named(spatial=_named(conv=nn.Conv2d(2, 1, 7, padding=3)))

    def forward(self, x: Tensor) -> Tensor:
        gate = self.ChannelGate(x.mean(dim=(2, 3))) + self.ChannelGate(x.amax(dim=(2, 3)))
        x = x * gate.sigmoid()[..., None, None]
        return x * self.SpatialGate(torch.stack([x.amax(dim=1), x.mean(dim=1)], dim=1)).sigmoid()


class Fusion(nn.Module):
    """Fusion joins an image's features to each of its objects'."""

    def __init__(self, source: int, target: int) -> None:
        super().__init__()
        self.block1 = Residual(source, target)
        self.attention = CBAM(target)
        self.block2 = Residual(target, target)

    def forward(self, image: Tensor, objects: Tensor) -> Tensor:
        x = self.block1(torch.cat([for_each_object(image, objects), objects], dim=1))
        return self.block2(x + self.attention(x))


class Upsample(nn.Module):
    def __init__(self, skip: int, source: int, target: int) -> None:
        super().__init__()
        self.skip_conv = conv3(skip, source)
        self.out_conv = Residual(source, target)

    def forward(self, skip: Tensor, objects: Tensor) -> Tensor:
        larger = F.interpolate(objects, scale_factor=2, mode="bilinear")
        return self.out_conv(larger + for_each_object(self.skip_conv(skip), objects))


class SensoryGate(nn.Module):
    """This gate updates the sensory memory, much as a GRU does."""

    def __init__(self, features: int, sensory: int) -> None:
        super().__init__()
        self.transform = conv3(features + sensory, 3 * sensory)

    def update(self, features: Tensor, state: Tensor) -> Tensor:
        forget, update, new = self.transform(torch.cat([features, state], dim=1)).chunk(3, dim=1)
        return forget.sigmoid() * state * (1 - update.sigmoid()) + update.sigmoid() * new.tanh()
