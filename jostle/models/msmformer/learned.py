"""The `paper` decoder: learned queries that attend to the whole image."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.models.configs import MSMFormerConfig
from jostle.models.msmformer.attention import DecoderLayer
from jostle.models.segmentation_model import Detections

_FEED_FORWARD = 2048
_MIN_SCORE = 0.7


class Prediction(NamedTuple):
    """A prediction holds the objects that one layer of the decoder finds."""

    masks: Tensor
    """The masks are (B, Q, h, w) logits."""
    logits: Tensor
    """These (B, Q) logits say whether each query is an object."""


class LearnedDecoder(nn.Module):
    def __init__(self, config: MSMFormerConfig) -> None:
        super().__init__()
        width = config.decoder_width
        self.pooling = 2 if config.input == "rgb" else 1
        """This factor takes the backbone's stride to 8, where attention runs."""
        self.queries = nn.Parameter(torch.randn(config.queries, width))
        self.lift, self.mask_features = (nn.Linear(config.embedding, width) for _ in range(2))
        self.layers = nn.ModuleList(
            DecoderLayer(width, config.heads, _FEED_FORWARD) for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.class_head = nn.Linear(width, 1)
        self.mask_head = nn.Sequential(
            *(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()),
            nn.Linear(width, width),
        )

    def forward(self, embedding: Tensor) -> list[Prediction]:
        """Predict before the first layer and after each, from (B, h, w, D) unit embeddings."""
        features = self.mask_features(embedding)
        coarse = F.avg_pool2d(embedding.permute(0, 3, 1, 2), self.pooling).permute(0, 2, 3, 1)
        pixels = self.lift(coarse * coarse.shape[-1] ** 0.5)
        pixels = (pixels + _position_encoding(pixels)).flatten(1, 2)
        state = self.queries.expand(len(embedding), -1, -1)
        active = torch.ones_like(state[..., 0], dtype=torch.bool)
        results = [self._predict(state, features)]
        for layer in self.layers:
            inside = F.avg_pool2d(results[-1].masks.detach(), self.pooling).flatten(2) > 0
            # The queries' own codes stand in for positions: they keep the queries told apart.
            state = layer(self.norm(state) + self.queries, pixels, inside, active)
            results.append(self._predict(state, features))
        return results

    def predict(self, foreground: Tensor, embedding: Tensor) -> Detections:
        """An object's score is its class probability times its mask's mean probability."""
        masks, logits = (each[0] for each in self(embedding[None])[-1])
        inside = masks > 0
        certainty = (masks.sigmoid() * inside).sum(dim=(1, 2)) / inside.sum(dim=(1, 2)).clamp(min=1)
        kept = logits.sigmoid() * certainty > _MIN_SCORE
        return Detections.of_masks(masks[kept], logits[kept].sigmoid())

    def _predict(self, state: Tensor, features: Tensor) -> Prediction:
        state = self.norm(state)
        masks = torch.einsum("bqc,bhwc->bqhw", self.mask_head(state), features)
        return Prediction(masks.float(), self.class_head(state)[..., 0].float())


def _position_encoding(pixels: Tensor) -> Tensor:
    """Give (h, w, C) sine encodings of the positions in (B, h, w, C) maps."""
    _, height, width, channels = pixels.shape
    frequencies = 10_000 ** -torch.linspace(0, 1, channels // 4, device=pixels.device)
    rows = torch.arange(height, device=pixels.device)[:, None] * frequencies
    columns = torch.arange(width, device=pixels.device)[:, None] * frequencies
    phases = torch.cat(torch.broadcast_tensors(rows[:, None], columns[None]), dim=-1)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)
