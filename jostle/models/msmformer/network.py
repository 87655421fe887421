"""MSMFormer: a backbone and a decoder, and the same again as its zoom-in stage."""

from torch import Tensor

from jostle.models.backbones.choice import build_backbone
from jostle.models.configs import MSMFormerConfig
from jostle.models.msmformer.learned import LearnedDecoder
from jostle.models.msmformer.seeded import SeededDecoder
from jostle.models.segmentation_model import Detections, TiledModel


class MSMFormer(TiledModel):
    config: MSMFormerConfig

    def __init__(self, config: MSMFormerConfig) -> None:
        super().__init__()
        self.config = config
        self.capacity = config.queries
        self.backbone = build_backbone(config)
        self.decoder = SeededDecoder(config) if config.size == "small" else LearnedDecoder(config)
        closer = config.model_copy(update={"layers": config.zoom_layers, "zoom_layers": 0})
        self.zoom = MSMFormer(closer) if config.zoom_layers else None

    def predict(self, images: Tensor) -> list[Detections]:
        maps = self.backbone(images)
        embeddings = self.backbone.embed_all(maps)
        return list(map(self.decoder.predict, maps.foreground[:, 0], embeddings, strict=True))
