"""XMem's weights: the key encoder, the value encoder and the decoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models import inputs
from jostle.models.xmem.blocks import Fusion, ResNetTrunk, SensoryGate, Upsample, conv3
from jostle.models.xmem.config import XMemConfig


class Encoded(NamedTuple):
    """This is all that XMem needs of an image, whatever the objects."""

    image: Tensor
    features: list[Tensor]
    """The finest features come first."""
    key: Tensor
    shrinkage: Tensor
    selection: Tensor


class _KeyProjection(nn.Module):
    def __init__(self, features: int, key: int) -> None:
        super().__init__()
        self.key_proj, self.e_proj = conv3(features, key), conv3(features, key)
        self.d_proj = conv3(features, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.key_proj(x), self.d_proj(x) ** 2 + 1, self.e_proj(x).sigmoid()


class _ValueEncoder(ResNetTrunk):
    def __init__(self, config: XMemConfig, channels: int, key_features: int) -> None:
        super().__init__(channels + 2, config.value_encoder, config.stride, "layer1")
        self.fuser = Fusion(key_features + self.widths[-1], config.value)
        self.hidden_reinforce = SensoryGate(config.value, config.sensory)


class _ScaleMixer(SensoryGate):
    """This gate updates the sensory memory from the decoder's three scales."""

    def __init__(self, widths: tuple[int, int, int], sensory: int) -> None:
        coarse, middle, fine = widths
        super().__init__(middle, sensory)
        self.g16_conv = nn.Conv2d(coarse, middle, 1)
        self.g8_conv = nn.Conv2d(middle, middle, 1)
        self.g4_conv = nn.Conv2d(fine + 1, middle, 1)

    def forward(self, coarse: Tensor, middle: Tensor, fine: Tensor, state: Tensor) -> Tensor:
        mixed = self.g16_conv(coarse) + self.g8_conv(F.avg_pool2d(middle, 2))
        return self.update(mixed + self.g4_conv(F.avg_pool2d(fine, 4)), state)


class _Decoder(nn.Module):
    def __init__(self, config: XMemConfig, skips: list[int]) -> None:
        super().__init__()
        coarse, middle, fine = config.decoder
        self.fuser = Fusion(skips[2] + config.value + config.sensory, coarse)
        self.hidden_update = _ScaleMixer(config.decoder, config.sensory)
        self.up_16_8 = Upsample(skips[1], coarse, middle)
        self.up_8_4 = Upsample(skips[0], middle, fine)
        self.pred = conv3(fine, 1)

    def forward(
        self, skips: list[Tensor], readout: Tensor, state: Tensor, update: bool
    ) -> tuple[Tensor, Tensor]:
        coarse = self.fuser(skips[2], torch.cat([readout, state], dim=1))
        middle = self.up_16_8(skips[1], coarse)
        fine = self.up_8_4(skips[0], middle)
        logits = self.pred(F.relu(fine))
        if update:
            state = self.hidden_update(coarse, middle, torch.cat([fine, logits], dim=1), state)
        return logits, state


class XMem(nn.Module):
    def __init__(self, config: XMemConfig) -> None:
        super().__init__()
        self.config = config
        channels = inputs.CHANNELS[config.encoding]
        self.key_encoder = ResNetTrunk(channels, config.key_encoder, config.stride, "res2")
        widths = self.key_encoder.widths
        self.value_encoder = _ValueEncoder(config, channels, widths[-1])
        self.key_proj = _KeyProjection(widths[-1], config.key)
        self.decoder = _Decoder(config, widths)

    def encode_key(self, image: Tensor) -> Encoded:
        """`image` is (B, C, H, W), with H and W multiples of the stride."""
        features = self.key_encoder.features(image)
        return Encoded(image, features, *self.key_proj(features[-1]))

    def encode_value(self, frame: Encoded, masks: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Encode (B, N, H, W) object probabilities as values, and update the sensory state."""
        both = torch.stack([masks, masks.sum(dim=1, keepdim=True) - masks], dim=2).flatten(0, 1)
        stacked = torch.cat([frame.image.repeat_interleave(masks.shape[1], dim=0), both], dim=1)
        encoder = self.value_encoder
        features = encoder.features(stacked.contiguous(memory_format=torch.channels_last))
        value = encoder.fuser(frame.features[-1], features[-1])
        return value, encoder.hidden_reinforce.update(value, state)

    def decode(
        self, frame: Encoded, readout: Tensor, state: Tensor, update: bool
    ) -> tuple[Tensor, Tensor]:
        """Give each object's own logits (B, N, H, W), and the sensory state, updated if asked."""
        logits, state = self.decoder(frame.features, readout, state, update)
        logits = logits.reshape(len(frame.image), -1, *logits.shape[2:])
        return F.interpolate(logits, frame.image.shape[2:], mode="bilinear"), state

    def blank_state(self, frame: Encoded, objects: int) -> Tensor:
        images, _, height, width = frame.key.shape
        return frame.key.new_zeros(images * objects, self.config.sensory, height, width)


def aggregate(masks: Tensor) -> Tensor:
    """Join (B, N, H, W) separate probabilities into (B, 1 + N, H, W) logits, background first."""
    background = (1 - masks).prod(dim=1, keepdim=True)
    joint = torch.cat([background, masks], dim=1).clamp(1e-7, 1 - 1e-7)
    return torch.log(joint / (1 - joint))
