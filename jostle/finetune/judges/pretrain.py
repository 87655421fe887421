"""`jostle pretrain labeler`: fit the labeller's judges on scripted shoves in procedural scenes."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
import torch

from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.finetune.judges.episodes import detected_episode
from jostle.finetune.judges.fitting import Fitter
from jostle.finetune.judges.lessons import Lesson
from jostle.finetune.pretrain import command_of, sole_writer
from jostle.finetune.settings import PretrainSettings
from jostle.models.folder import save_model
from jostle.models.judges.network import Judges, JudgesConfig, load_judges
from jostle.models.starters import starter_folder
from jostle.models.xmem.config import ACROSS_PUSHES
from jostle.models.xmem.propagator import XMemPropagator, load_xmem
from jostle.tracking.steps import StepMeter
from jostle.vision.flow import optical_flow

_EPISODES, _HELD_OUT_ONE_IN = 1000, 4
_WORK = "training"
_HEEDED = {"minutes", "scenes", "seed", "start", "cache", "workers"}
_SHARES = {
    Fitter.fit_motion: 0.05,
    Fitter.fit_affinity: 0.85,
    Fitter.fit_merges: 0.09,
    Fitter.fit_links_and_masks: 0.01,
}


def pretrain_judges(out: Path, settings: PretrainSettings, progress: Progress = silent) -> None:
    """Write a model folder to `out`. A run that was interrupted keeps what it had rendered."""
    if unheeded := sorted(settings.model_dump(exclude_defaults=True).keys() - _HEEDED):
        raise InputError(f"pretrain.{unheeded[0]}: it does not apply to the labeller")
    count = settings.scenes if "scenes" in settings.model_fields_set else _EPISODES
    torch.manual_seed(settings.seed)
    judges = _first_judges(settings.start).requires_grad_(True)
    with sole_writer(out):
        if set(out.glob("[!.]*")) - {out / _WORK}:
            raise InputError(f"{out}: the folder is not empty")
        folder = (settings.cache or out / _WORK) / f"{version('jostle')}-shoves-{settings.seed}"
        folder.mkdir(parents=True, exist_ok=True)
        lessons = []
        for lesson in _lessons(folder, count, settings):
            lessons.append(lesson)
            progress("rendering and measuring episodes", len(lessons) / count)
        torch.set_num_threads(1)  # The networks are too small to gain from more.
        held = -(-count // _HELD_OUT_ONE_IN)
        rng = np.random.default_rng(settings.seed)
        fitter = Fitter(judges, lessons[held:] or lessons, lessons[:held], rng, progress)
        for stage, share in _SHARES.items():
            stage(fitter, 60 * settings.minutes * share)
        options = settings.model_dump(include=_HEEDED - {"cache", "workers"}) | {"scenes": count}
        card = {"command": command_of("labeler", options), "data": "procedural scenes only"}
        save_model(out, judges, judges.config, card | {"seed": settings.seed})
        shutil.rmtree(out / _WORK, ignore_errors=True)


def _first_judges(start: str) -> Judges:
    if start in ("auto", "nothing"):
        return Judges(JudgesConfig())
    return load_judges(None if start == "labeler" else Path(start))


def _lessons(folder: Path, count: int, settings: PretrainSettings) -> Iterator[Lesson]:
    make = partial(_lesson, folder, settings.seed)
    if settings.workers == 1:
        yield from map(make, range(count))
        return
    with ProcessPoolExecutor(settings.workers, get_context("spawn"), _one_thread) as pool:
        yield from pool.map(make, range(count), buffersize=2 * settings.workers)


def _lesson(folder: Path, seed: int, index: int) -> Lesson:
    episode = detected_episode(seed, index, folder)
    return Lesson.of(episode, _meter(), np.random.default_rng((seed, index, 1)))


@cache
def _meter() -> StepMeter:
    return StepMeter(optical_flow, XMemPropagator(load_xmem(starter_folder("xmem")), ACROSS_PUSHES))


def _one_thread() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
