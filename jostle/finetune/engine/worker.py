"""What each training worker does with a task."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import nn

from jostle.core.errors import InputError, OutOfMemory
from jostle.core.progress import Progress, silent
from jostle.finetune.data.batches import Batches
from jostle.finetune.data.samples import Source
from jostle.finetune.data.shapes import ShapeClips
from jostle.finetune.data.stored import StoredFrames
from jostle.finetune.data.synthetic import Kind, Purpose, SyntheticScenes, kind_for
from jostle.finetune.engine import distributed
from jostle.finetune.engine.optimizer import adamw, muon_and_adamw
from jostle.finetune.engine.precision import Precision
from jostle.finetune.engine.trainer import Phase, Trainer
from jostle.finetune.task import TrainingTask
from jostle.models.configs import Size
from jostle.models.folder import save_model
from jostle.models.gpus import best_device, gpu_faults
from jostle.models.networks import load_network
from jostle.models.segmentation_model import SegmentationModel
from jostle.models.shape_network import load_shape_network
from jostle.models.xmem.network import XMem
from jostle.models.xmem.propagator import load_xmem
from jostle.storage.store import Store

_STORED_TO_SYNTHETIC = 3
_PRETRAINED: dict[str, tuple[Callable[[Path], SegmentationModel | XMem], Kind]] = {
    "xmem": (load_xmem, "episodes"),
    "shapes": (load_shape_network, "shapes"),
}
"""The networks that are not segmenters have their own loaders, and their own kinds of scene."""


def chosen_device(name: str) -> torch.device:
    device = torch.device("cpu") if name == "cpu" else best_device()
    if name == "gpu" and device.type == "cpu":
        cause = next(filter(None, gpu_faults()), "PyTorch finds no GPU")
        raise InputError(f"device is gpu, but none works on this machine: {cause}")
    return device


@contextmanager
def _naming_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # PyTorch has a class of error for a GPU's memory, and only a message for the CPU's.
        on_cpu = "allocate memory" in str(error)
        if on_cpu or isinstance(error, MemoryError | torch.OutOfMemoryError):
            raise OutOfMemory("training ran out of memory: lower crops or most_frames") from error
        raise


@_naming_lack_of_memory()
def work(task: TrainingTask, progress: Progress = silent) -> None:
    """Train `task.start` into `task.trained`, with any other workers of the process group."""
    settings = task.settings
    precision = Precision.named(settings.precision, chosen_device(settings.device))
    load, kind = _PRETRAINED.get(task.name if task.pretrain else "", (load_network, None))
    network = load(task.start).to(precision.device)
    size = network.config.size if isinstance(network, SegmentationModel) else "small"
    kind = kind or kind_for(network.config)  # type: ignore[arg-type]
    if task.pretrain and task.pretrain.heads_only:
        _freeze(network.get_submodule("backbone"))
    sources = _sources(task, size, kind, progress)
    distributed.wait_for_all()
    trainer = Trainer(network, settings, precision, task.checkpoint, task.curves, progress)
    with ThreadPoolExecutor(cores := torch.get_num_threads()) as threads:
        batches = Batches(sources, precision, settings.crops, threads if cores > 1 else None)
        trainer.train(_phases(task, network, size, batches), task.seed)
    if distributed.rank() == 0:
        seconds, workers = round(trainer.seconds), distributed.size()
        card = {"steps": trainer.steps, "seconds": seconds, "workers": workers}
        save_model(task.trained, network, network.config, card)


def _freeze(part: nn.Module) -> None:
    """Keep a part's weights and its batch statistics as they are."""

    def undo_training_mode(*_: object) -> None:
        part.eval()

    part.requires_grad_(False)
    part.register_forward_pre_hook(undo_training_mode)


def _sources(task: TrainingTask, size: Size, kind: Kind, progress: Progress) -> list[Source]:
    """Each worker renders its own share of the scenes."""
    if task.pretrain:
        purpose, count, cache = Purpose.TRAIN, task.pretrain.scenes, task.pretrain.cache
        stored = []
    else:
        assert task.finetune and task.store
        purpose, count, cache = Purpose.REPLAY, task.finetune.synthetic_scenes, None
        store, capacity = Store(task.store), task.finetune.most_frames
        stored = [
            StoredFrames(store, task.label_versions, capacity, task.seed, progress, kind == "cells")
        ]
    share = range(distributed.rank(), max(count, distributed.size()), distributed.size())
    synthetic = SyntheticScenes(task.seed, purpose, kind, size)
    scenes = synthetic.render(share, cache or task.folder, progress)
    if task.pretrain and kind == "shapes":
        return [ShapeClips(scenes, task.pretrain.alignment)]
    return [*stored * _STORED_TO_SYNTHETIC, scenes]


def _phases(
    task: TrainingTask, network: SegmentationModel | XMem, size: Size, batches: Batches
) -> list[Phase]:
    rate = task.settings.rate(size)

    def optimizers(stage: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
        learning = ((n, w) for n, w in stage.named_parameters() if w.requires_grad)
        weights = {n: w for n, w in learning if not n.startswith("zoom.")}
        return (adamw if size == "paper" else muon_and_adamw)(weights, rate)

    if isinstance(network, XMem):
        loss = partial(batches.propagator_loss, network)
        return [Phase("xmem", 1, partial(optimizers, network, rate), loss)]
    zoom = network.zoom
    until = 1 if zoom is None else 1 - task.settings.zoom_share
    loss = partial(batches.segmenter_loss, network, False)
    first = Phase(network.config.network, until, partial(optimizers, network, rate), loss)
    if zoom is None:
        return [first]

    def begin() -> None:
        """A new zoom-in stage starts as a copy of the first, and so needs a lower rate."""
        if task.pretrain:
            zoom.load_state_dict(network.state_dict(), strict=False)

    rate /= 3 if task.pretrain and size == "small" else 1
    loss = partial(batches.segmenter_loss, zoom, True)
    return [first, Phase("zoom-in", 1, partial(optimizers, zoom, rate), loss, begin)]
