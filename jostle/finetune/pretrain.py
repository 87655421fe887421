"""`jostle pretrain`: a network trained from nothing on procedural scenes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.finetune.batches import propagator_batch_loss, segmenter_batch_loss
from jostle.finetune.checks import propagation_scores, synthetic_scores
from jostle.finetune.samples import Clip
from jostle.finetune.settings import PretrainSettings
from jostle.finetune.synthetic import Purpose, synthetic_clips
from jostle.finetune.training import Schedule, train
from jostle.models.folder import place, save_model
from jostle.models.msmformer.config import MSMFormerConfig
from jostle.models.msmformer.network import MSMFormer
from jostle.models.msmformer.segmenter import MSMFormerSegmenter
from jostle.models.xmem.config import XMemConfig
from jostle.models.xmem.network import XMem
from jostle.vision.measures import Scores

_CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class _Recipe:
    build: Callable[[], Any]
    loss: Callable[[Any, list[Clip], np.random.Generator], Tensor]
    check: Callable[[Any], Scores]
    episodes: bool


_RECIPES = {
    "msmformer": _Recipe(
        build=lambda: MSMFormer(MSMFormerConfig()),
        loss=lambda network, clips, rng: segmenter_batch_loss(network, [clips], rng),
        check=lambda network: synthetic_scores(MSMFormerSegmenter(network)),
        episodes=False,
    ),
    "xmem": _Recipe(
        build=lambda: XMem(XMemConfig()),
        loss=propagator_batch_loss,
        check=propagation_scores,
        episodes=True,
    ),
}


def pretrain(
    name: str, out: Path, settings: PretrainSettings, progress: Progress = silent
) -> Scores:
    """Write a model folder to `out`, and return its scores on other synthetic scenes.

    A run that was interrupted goes on from the checkpoint that it left in `out`.
    """
    if name not in _RECIPES:
        raise InputError(f"no network is called {name!r}: choose from {', '.join(_RECIPES)}")
    checkpoint = out / _CHECKPOINT
    out.mkdir(parents=True, exist_ok=True)
    if any(path.stem != checkpoint.stem for path in out.glob("[!.]*")):
        raise InputError(f"{out}: the folder is not empty")
    recipe = _RECIPES[name]
    torch.manual_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    network = recipe.build()
    place(network)
    clips = synthetic_clips(
        settings.scenes,
        settings.seed,
        Purpose.TRAIN,
        progress,
        episodes=recipe.episodes,
        processes=min(torch.get_num_threads(), 1 + settings.scenes // 50),
    )
    schedule = Schedule(settings.learning_rate, settings.minutes, settings.steps)
    steps = train(network, lambda: recipe.loss(network, clips, rng), schedule, progress, checkpoint)
    scores = recipe.check(network)
    options = settings.model_dump(exclude_none=True).items()
    card = {
        "command": f"jostle pretrain {name} OUT"
        + "".join(f" --set pretrain.{key}={value}" for key, value in options),
        "data": "procedural scenes only",
        "seed": settings.seed,
        "steps": steps,
        "synthetic_scores": scores.as_dict(),
    }
    save_model(out, network, network.config, card)
    checkpoint.unlink(missing_ok=True)
    return scores
