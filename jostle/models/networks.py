"""Build or load whichever segmentation network a config names."""

from pathlib import Path

from jostle.models.configs import (
    EndToEndMaskRCNNConfig,
    EndToEndMSMFormerConfig,
    SegmenterConfig,
    read_segmenter_config,
)
from jostle.models.folder import load_weights
from jostle.models.msmformer.network import MSMFormer
from jostle.models.segmentation_model import SegmentationModel
from jostle.models.starters import WEIGHTS
from jostle.models.ucn import UCN


def build_network(config: SegmenterConfig) -> SegmentationModel:
    if isinstance(config, EndToEndMSMFormerConfig):
        from jostle.models.end_to_end import msmformer  # timm takes a second to import.

        return msmformer.MSMFormer(config)
    if isinstance(config, EndToEndMaskRCNNConfig):
        from jostle.models.end_to_end import maskrcnn

        return maskrcnn.MaskRCNN(config)
    if config.network == "maskrcnn":
        from jostle.models.maskrcnn import MaskRCNN  # torchvision takes a second to import.

        return MaskRCNN(config)
    return MSMFormer(config) if config.network == "msmformer" else UCN(config)


def load_network(folder: Path) -> SegmentationModel:
    network = build_network(read_segmenter_config(folder))
    load_weights(network, folder / WEIGHTS)
    return network
