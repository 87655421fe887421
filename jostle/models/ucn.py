"""UCN (Xiang et al., CoRL 2020): objects are the clusters of the pixel embeddings."""

from torch import Tensor

from jostle.models.backbones.choice import build_backbone
from jostle.models.configs import UCNConfig
from jostle.models.mean_shift import mean_shift
from jostle.models.segmentation_model import Detections, TiledModel, subsample

_SEEDS, _KAPPA, _ITERATIONS = 100, 20.0, 10
_MERGED_WITHIN = 0.04
"""Modes this near are merged, in the paper's distance of (1 - cosine) / 2."""
_CLUSTERED_PIXELS = 3000
_MIN_SHARE = 0.002
"""A mode needs this share of the foreground. A seed between two objects finds a few pixels."""


class UCN(TiledModel):
    """The paper takes the largest cluster for background. Here the backbone says what is."""

    def __init__(self, config: UCNConfig) -> None:
        super().__init__()
        self.config, self.zoom = config, None
        self.backbone = build_backbone(config)
        self.capacity = _SEEDS

    def predict(self, images: Tensor) -> list[Detections]:
        maps = self.backbone(images)
        embeddings = self.backbone.embed_all(maps)
        return list(map(_clusters, maps.foreground[:, 0], embeddings, strict=True))


def _clusters(foreground: Tensor, embedding: Tensor) -> Detections:
    centres = pixels = subsample(embedding[foreground > 0], _CLUSTERED_PIXELS)
    if len(pixels):
        modes = mean_shift(pixels[None], _SEEDS, _KAPPA, _ITERATIONS)
        distinct = (1 - modes.to_denser) / 2 > _MERGED_WITHIN
        centres = modes.centres[distinct & (modes.mass > _MIN_SHARE * len(pixels))]
    masks = _KAPPA * (embedding @ centres.T - 0.7).permute(2, 0, 1)
    return Detections(foreground, masks, masks.new_ones(len(masks)))
