"""Draw a batch from the clips and give a network's loss on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from jostle.finetune.propagator_loss import propagator_loss
from jostle.finetune.samples import Clip, random_crop
from jostle.finetune.segmenter_loss import segmenter_loss
from jostle.models.folder import best_device
from jostle.models.msmformer.network import MSMFormer
from jostle.models.xmem.network import XMem

_BATCH = 16
_CROP = 128
_WIDE_BATCH = 8
_WIDE_CROP = 192
_CLIPS, _CLIP_FRAMES, _CLIP_OBJECTS, _CLIP_CROP = 4, 3, 3, 144


def segmenter_batch_loss(
    network: MSMFormer, sources: Sequence[Sequence[Clip]], rng: np.random.Generator
) -> Tensor:
    """The loss on crops drawn evenly from each source."""
    # Small crops show more scenes a second; wide ones teach what whole large objects look like.
    count, size = (_WIDE_BATCH, _WIDE_CROP) if rng.random() < 0.35 else (_BATCH, _CROP)
    crops = []
    for index in range(count):
        clips = sources[index % len(sources)]
        crops.append(random_crop(clips[int(rng.integers(len(clips)))], size, rng))
    images, ids = (torch.cat(parts).to(best_device()) for parts in zip(*crops, strict=True))
    return segmenter_loss(network, images.contiguous(memory_format=torch.channels_last), ids)


def propagator_batch_loss(network: XMem, clips: Sequence[Clip], rng: np.random.Generator) -> Tensor:
    """The loss on a few frames of a few episodes, played forwards or backwards."""
    images, masks = [], []
    for _ in range(_CLIPS):
        clip = clips[int(rng.integers(len(clips)))]
        order = np.sort(rng.choice(len(clip.frames), _CLIP_FRAMES, replace=False))
        order = order[:: rng.choice((-1, 1))]
        frames, ids = (tuple(each[t] for t in order) for each in (clip.frames, clip.ids))
        image, labels = random_crop(replace(clip, frames=frames, ids=ids), _CLIP_CROP, rng)
        # Objects that are not chosen are background, as they are when one mask is carried alone.
        areas = np.bincount(labels[0].clamp(min=0).flatten())
        chosen = rng.permutation(np.flatnonzero(areas[1:] > 30) + 1)[:_CLIP_OBJECTS]
        chosen = np.pad(chosen, (0, _CLIP_OBJECTS - len(chosen)), constant_values=-2)
        images.append(image)
        masks.append((labels[:, None] == torch.from_numpy(chosen)[:, None, None]).float())
    inputs, targets = (torch.stack(each, dim=1).to(best_device()) for each in (images, masks))
    return propagator_loss(network, inputs, targets, deep=bool(rng.random() < 0.6))
