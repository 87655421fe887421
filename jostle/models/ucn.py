"""UCN (Xiang et al., CoRL 2020): objects are the clusters of the pixel embeddings."""

from torch import Tensor

from jostle.models.backbones.choice import build_backbone
from jostle.models.configs import UCNConfig
from jostle.models.mean_shift import mean_shift
from jostle.models.segmentation_model import Found, SegmentationModel, some_of

_SEEDS, _KAPPA, _ITERATIONS = 100, 20.0, 10
_MERGED_WITHIN = 0.04
"""In the paper's distance, (1 - cosine) / 2."""
_CLUSTERED_PIXELS = 3000
_MIN_SHARE = 0.002
"""Of the foreground. A seed on an edge between two objects finds a mode of a few pixels."""


class UCN(SegmentationModel):
    """The paper takes the largest cluster for background. Here the backbone says what is."""

    def __init__(self, config: UCNConfig) -> None:
        super().__init__()
        self.config, self.zoom = config, None
        self.backbone = build_backbone(config)

    @property
    def capacity(self) -> int:
        return _SEEDS

    def find(self, images: Tensor) -> list[Found]:
        maps = self.backbone(images)
        return list(
            map(_clusters, maps.foreground[:, 0], self.backbone.embed_all(maps), strict=True)
        )


def _clusters(foreground: Tensor, embedding: Tensor) -> Found:
    centres = pixels = some_of(embedding[foreground > 0], _CLUSTERED_PIXELS)
    if len(pixels):
        modes = mean_shift(pixels[None], _SEEDS, _KAPPA, _ITERATIONS)
        distinct = (1 - modes.to_denser) / 2 > _MERGED_WITHIN
        centres = modes.centres[distinct & (modes.mass > _MIN_SHARE * len(pixels))]
    masks = _KAPPA * (embedding @ centres.T - 0.7).permute(2, 0, 1)
    return Found(foreground, masks, masks.new_ones(len(masks)))
