"""What every backbone gives."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F


class PixelMaps(NamedTuple):
    """A backbone's maps cover its whole input, at a lower resolution."""

    foreground: Tensor
    """These (B, 1, h, w) logits say which pixels are on an object."""
    features: Tensor
    """The features are (B, C, h, w)."""
    places: Tensor
    """These (B, 3, h, w) points say where each pixel is. With no votes they have no channels."""
    votes: Tensor
    """These (B, 3, h, w) points say where each pixel believes its object's centre to be."""


class Backbone(nn.Module, ABC):
    @abstractmethod
    def forward(self, image: Tensor) -> PixelMaps: ...

    def embed(self, features: Tensor, votes: Tensor) -> Tensor:
        """Give pixels' unit embeddings (..., D), from features (..., C) and votes (..., 3)."""
        return F.normalize(features.float(), dim=-1)

    def embed_all(self, maps: PixelMaps) -> Tensor:
        """Give every pixel's unit embedding, as (B, h, w, D)."""
        return self.embed(maps.features.permute(0, 2, 3, 1), maps.votes.permute(0, 2, 3, 1))


def pick(maps: Tensor, index: Tensor) -> Tensor:
    """Gather the (B, P, C) values of (B, C, h, w) maps at (B, P) flat indices."""
    rows = maps.permute(0, 2, 3, 1).flatten(1, 2)
    return rows.gather(1, index[..., None].expand(-1, -1, rows.shape[-1]))
