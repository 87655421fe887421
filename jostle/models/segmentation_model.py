"""What every segmentation network does, whatever is inside it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from jostle.models.configs import SegmenterConfig, ShapesConfig


class Found(NamedTuple):
    """The objects in one image. The maps cover all of it, at any resolution."""

    foreground: Tensor
    """(h, w) logits."""
    masks: Tensor
    """(K, h, w) logits. A foreground pixel belongs to the object with the highest."""
    scores: Tensor
    """(K,): the probability that each is an object."""

    @classmethod
    def of_masks(cls, masks: Tensor, scores: Tensor) -> Found:
        """The foreground is whatever some mask claims."""
        foreground = masks.amax(dim=0) if len(masks) else masks.new_full(masks.shape[1:], -1)
        return cls(foreground, masks, scores)


class SegmentationModel(nn.Module, ABC):
    config: SegmenterConfig | ShapesConfig
    zoom: SegmentationModel | None
    """A second stage, for a closer look at each object."""

    @property
    def stride(self) -> int:
        """What the sides of an image must be multiples of."""
        return 16 if self.config.size == "small" else 32

    @property
    @abstractmethod
    def capacity(self) -> int:
        """The most objects that one look can yield."""

    @abstractmethod
    def find(self, images: Tensor) -> list[Found]:
        """For (B, C, H, W) images in the config's encoding."""


def some_of(pixels: Tensor, count: int) -> Tensor:
    """At most `count` rows, spread evenly and in mixed order; the same ones every time."""
    order = torch.randperm(len(pixels), generator=torch.Generator().manual_seed(0))
    return pixels[order[:count].to(pixels.device)]


def drawing_weight(areas: Tensor) -> Tensor:
    """Of a cell whose object covers so many cells. Small objects get more than their share."""
    return areas.clamp(min=16).pow(-0.35)
