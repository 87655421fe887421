"""Draw a batch from the sources of clips, and give a network's loss on it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from jostle.finetune.data.samples import Clip, Source, augment, object_window, pile_window
from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.end_to_end import end_to_end_loss
from jostle.finetune.losses.maskrcnn import maskrcnn_loss
from jostle.finetune.losses.msmformer import learned_loss, seeded_loss
from jostle.finetune.losses.pixels import Losses
from jostle.finetune.losses.ucn import clustering_loss
from jostle.finetune.losses.xmem import propagator_loss
from jostle.models.configs import EndToEndConfig, SegmenterConfig, ShapesConfig
from jostle.models.segmentation_model import SegmentationModel
from jostle.models.xmem.network import XMem
from jostle.models.zooming import SIDE

_SHAPES = {"small": ((12, 128), (8, 160), (8, 160), (6, 192)), "paper": ((4, 480),)}
"""A batch has so many crops of this side. Small ones show more scenes; wide ones, whole things."""
_END_TO_END_SHAPES = (9, 224), (7, 256), (4, 320), (3, 384)
_ZOOM_CROPS = {"small": 12, "paper": 16}
_CLIPS, _CLIP_FRAMES, _CLIP_OBJECTS, _CLIP_CROP = 4, 3, 3, 144


def loss_of(
    config: SegmenterConfig | ShapesConfig,
) -> Callable[[Any, Tensor, Tensor, Precision], Losses]:
    """Pick the loss, which takes the network, (B, C, H, W) images, (B, H, W) ids and precision."""
    if isinstance(config, EndToEndConfig):
        return end_to_end_loss
    if config.network == "msmformer":
        return seeded_loss if config.size == "small" else learned_loss
    return clustering_loss if config.network == "ucn" else maskrcnn_loss


@dataclass(frozen=True)
class Batches:
    sources: Sequence[Source]
    """Each source gives an equal share of every batch."""
    precision: Precision
    crops: int | None = None
    """A batch has this many crops, if not the network's usual number."""
    threads: Executor | None = None
    """These threads make the crops, which a GPU would otherwise wait for."""

    def segmenter_loss(
        self, network: SegmentationModel, zoom: bool, rng: np.random.Generator
    ) -> Losses:
        config = network.config
        shapes = [(_ZOOM_CROPS[config.size], SIDE[config.size])] if zoom else _SHAPES[config.size]
        shapes = _END_TO_END_SHAPES if isinstance(config, EndToEndConfig) else shapes
        count, size = shapes[rng.integers(len(shapes))]
        first = int(rng.integers(len(self.sources)))
        turns = range(first, first + (self.crops or count))
        clips = [self.sources[turn % len(self.sources)].draw(rng) for turn in turns]

        def crop(clip: Clip, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            view = (object_window if zoom else pile_window)(clip, size, rng)
            return augment(clip, view, size, config.encoding, rng)

        crops = (self.threads.map if self.threads else map)(crop, clips, rng.spawn(len(clips)))
        images, ids = (self._tensor(np.concatenate(each)) for each in zip(*crops, strict=True))
        return loss_of(config)(network, images.permute(0, 3, 1, 2), ids, self.precision)

    def propagator_loss(self, network: XMem, rng: np.random.Generator) -> Losses:
        """Give the loss on a few frames of a few episodes, played forwards or backwards."""
        images, masks = [], []
        for _ in range(self.crops or _CLIPS):
            clip = self.sources[0].draw(rng)
            order = np.sort(rng.choice(len(clip.views), _CLIP_FRAMES, replace=False))
            order = order[:: rng.choice((-1, 1))]
            clip = replace(clip, views=tuple(clip.views[t] for t in order))
            crop = pile_window(clip, _CLIP_CROP, rng)
            image, labels = augment(clip, crop, _CLIP_CROP, network.config.encoding, rng)
            # Objects that are not chosen are background, as when one mask is propagated alone.
            areas = np.bincount(labels[0].clip(0).ravel())
            chosen = rng.permutation(np.flatnonzero(areas[1:] > 30) + 1)[:_CLIP_OBJECTS]
            chosen = np.pad(chosen, (0, _CLIP_OBJECTS - len(chosen)), constant_values=-2)
            images.append(image.transpose(0, 3, 1, 2))
            masks.append((labels[:, None] == chosen[:, None, None]).astype(np.float32))
        inputs, targets = (self._tensor(np.stack(each, axis=1)) for each in (images, masks))
        return {"masks": propagator_loss(network, inputs, targets, deep=bool(rng.random() < 0.6))}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.precision.device)
