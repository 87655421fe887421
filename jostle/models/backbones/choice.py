"""The backbone that a config names."""

from jostle.models.backbones.maps import Backbone
from jostle.models.backbones.unet import UNet
from jostle.models.configs import BackboneConfig


def build_backbone(config: BackboneConfig) -> Backbone:
    if config.size == "small":
        return UNet(config)
    from jostle.models.backbones import resnets  # timm takes a second to import.

    return (resnets.TwinResNet34 if config.input == "rgbd" else resnets.PyramidResNet50)(config)
