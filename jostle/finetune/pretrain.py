"""`jostle pretrain`: a new network, trained on procedural scenes."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.core.progress import Progress, silent
from jostle.finetune.data.shapes import shape_scores
from jostle.finetune.data.synthetic import kind_for
from jostle.finetune.engine.initial_weights import PUBLISHED_STARTS, resolved, start_from
from jostle.finetune.engine.worker import work
from jostle.finetune.gate.checks import propagation_scores, synthetic_scores
from jostle.finetune.settings import PretrainSettings
from jostle.finetune.task import Launcher, TrainingTask
from jostle.models.configs import NETWORKS, MaskRCNNConfig, ShapesConfig, new_config
from jostle.models.folder import save_model, write_card
from jostle.models.networks import build_network
from jostle.models.segmentation_model import SegmentationModel
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.shape_network import ShapeNetwork, load_shape_network
from jostle.models.starters import CARD, CONFIG, WEIGHTS, starter_folder
from jostle.models.xmem.config import XMemConfig
from jostle.models.xmem.network import XMem
from jostle.models.xmem.propagator import load_xmem
from jostle.storage.models.loading import model_folder
from jostle.vision.metrics import Scores

_WORK, _CURVES, _LOCK = "training", "curves", ".lock"


def pretrain(
    name: str,
    out: Path,
    settings: PretrainSettings,
    progress: Progress = silent,
    launch: Launcher = work,
) -> Scores | dict[str, float]:
    """Write a model folder to `out`, and return its scores on other synthetic scenes.

    The shape network's are its weighted F for each class.
    A run that was interrupted goes on from the checkpoint that it left in `out`.
    """
    if name not in (*NETWORKS, "shapes", "xmem"):
        choices = f"{', '.join(NETWORKS)}, shapes, xmem or labeler"
        raise InputError(f"no network is called {name!r}: choose {choices}")
    out = out.absolute()
    task = TrainingTask(
        folder=out / _WORK, curves=out / _CURVES, name=name, seed=settings.seed, pretrain=settings
    )
    with sole_writer(out):
        if not task.unfinished():
            if task.checkpoint.exists():
                raise InputError(f"{out}: it holds an unfinished run with other settings")
            ours = {task.folder, task.curves} if task.start.exists() else set()
            if set(out.glob("[!.]*")) - ours:
                raise InputError(f"{out}: the folder is not empty")
            network = _new_network(name, settings)
            card = _card_of(resolved(name, settings))
            task.begin(lambda folder: save_model(folder, network, network.config, card))
        launch(task, progress)
        progress("scoring on synthetic scenes", 0)
        scores = _finish(task, resolved(name, settings))
        for file in (WEIGHTS, CARD, CONFIG):
            (task.trained / file).replace(out / file)
        task.clear()
    return scores


@contextmanager
def sole_writer(out: Path) -> Iterator[None]:
    """Make the folder, and keep any other pretrain out of it meanwhile."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"{out}: another pretrain is writing there") from error
    with lock:
        yield
    (out / _LOCK).unlink(missing_ok=True)


def command_of(name: str, options: dict[str, Any]) -> str:
    """Give the command that pre-trains this network with these settings."""
    words = [
        word for key, value in options.items() for word in ("--set", f"pretrain.{key}={value}")
    ]
    return shlex.join(["jostle", "pretrain", name, "OUT", *words])


def _new_network(name: str, settings: PretrainSettings) -> XMem | SegmentationModel:
    torch.manual_seed(settings.seed)
    start = resolved(name, settings)
    has_heads = name in ("msmformer", "maskrcnn", "shapes")
    if settings.heads_only and (not has_heads or start in ("nothing", "imagenet")):
        raise InputError(
            "pretrain.heads_only: it needs a network with heads, and a model as pretrain.start"
        )
    frozen = {"frozen_norm": settings.size == "paper" and start != "nothing"}
    if name == "shapes":
        if settings.input:
            raise InputError("pretrain.input: the shape network takes depth alone")
        start_from(shapes := ShapeNetwork(ShapesConfig(size=settings.size, **frozen)), start)
        return shapes
    if name != "xmem":
        config = new_config(name, settings.size, settings.input)
        config = config.model_copy(update=frozen if isinstance(config, MaskRCNNConfig) else {})
        start_from(network := build_network(config), start)
        return network
    if settings.size != "small" or start in ("imagenet", "coco"):
        raise InputError("xmem is pre-trained only at size small, from nothing or from a model")
    if start != "nothing":
        return load_xmem(_folder_of(start))
    return XMem(XMemConfig(input=settings.input or "rgbd"))


def _folder_of(start: str) -> Path:
    return starter_folder("xmem") if start.lower() == "xmem" else model_folder(start)


def _card_of(start: str) -> dict[str, Any]:
    """A model is made again by making the one that it started from first."""
    if start in PUBLISHED_STARTS or not (path := _folder_of(start) / CARD).exists():
        return {}
    return read_json(path, dict[str, Any])


def _finish(task: TrainingTask, start: str) -> Scores | dict[str, float]:
    """Score the trained model, and complete its card."""
    scores: Scores | dict[str, float]
    if task.name == "shapes":
        scores = shape_scores(load_shape_network(task.trained))
    elif task.name == "xmem":
        scores = propagation_scores(load_xmem(task.trained))
    else:
        segmenter = NetworkSegmenter.load(task.trained)
        scores = synthetic_scores(segmenter, kind_for(segmenter.config))
    # These have no bearing on the weights.
    idle = {"cache", "checkpoint_seconds", "zoom_share" if task.name == "shapes" else "alignment"}
    options = task.settings.model_dump(exclude_none=True, exclude=idle)
    card = {
        "command": command_of(task.name, options),
        "data": "procedural scenes"
        + (" only" if start == "nothing" else f", from the weights of {start}"),
        "seed": task.seed,
        **task.result(),
        "start_card": read_json(task.start / CARD, dict[str, Any]) or None,
        "synthetic_scores": scores.as_dict() if isinstance(scores, Scores) else scores,
    }
    write_card(task.trained, card)
    return scores
