"""MSMFormer's two halves, as one set of weights."""

from torch import nn

from jostle.models.msmformer.backbone import UNet
from jostle.models.msmformer.config import MSMFormerConfig
from jostle.models.msmformer.decoder import Decoder


class MSMFormer(nn.Module):
    """The decoder runs on pixels sampled from the backbone's maps; callers choose which."""

    def __init__(self, config: MSMFormerConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = UNet(config)
        self.decoder = Decoder(config)
