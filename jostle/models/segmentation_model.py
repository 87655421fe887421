"""What every segmentation network does, whatever is inside it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from jostle.models.configs import SegmenterConfig, ShapesConfig


class Detections(NamedTuple):
    """Detections are the objects in one image. The maps cover all of it, at any resolution."""

    foreground: Tensor
    """These (h, w) logits say which pixels are on an object."""
    masks: Tensor
    """Of these (K, h, w) logits, the highest says which object a foreground pixel belongs to."""
    scores: Tensor
    """These (K,) scores are the probability that each is an object."""

    @classmethod
    def of_masks(cls, masks: Tensor, scores: Tensor) -> Detections:
        """The foreground is whatever some mask claims."""
        foreground = masks.amax(dim=0) if len(masks) else masks.new_full(masks.shape[1:], -1)
        return cls(foreground, masks, scores)


class SegmentationModel(nn.Module):
    config: SegmenterConfig | ShapesConfig
    zoom: TiledModel | None
    """This second stage, where there is one, segments each object again from closer up."""


class TiledModel(SegmentationModel, ABC):
    """Such a network finds a limited number of objects in a pass, so a crowd is cut into tiles."""

    capacity: int
    """One forward pass yields at most this many objects."""

    @property
    def stride(self) -> int:
        """The sides of an input image must be multiples of this."""
        return 16 if self.config.size == "small" else 32

    @abstractmethod
    def predict(self, images: Tensor) -> list[Detections]:
        """Find the objects in (B, C, H, W) images in the config's encoding."""


def subsample(pixels: Tensor, count: int) -> Tensor:
    """Take at most `count` rows, spread evenly and in mixed order; the same ones every time."""
    order = torch.randperm(len(pixels), generator=torch.Generator().manual_seed(0))
    return pixels[order[:count].to(pixels.device)]


def sampling_weight(areas: Tensor) -> Tensor:
    """Weigh cells by their objects' areas, so that small objects get more than their share."""
    return areas.clamp(min=16).pow(-0.35)
