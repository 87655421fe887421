"""The models that the gate is tried on, and the spoiled episodes that some of them learn from."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from jostle.core.episode import Episode, EpisodeLabels
from jostle.core.frame import LabeledFrame
from jostle.finetune.data.samples import Clip, rolled
from jostle.finetune.engine.worker import work
from jostle.finetune.settings import FinetuneSettings
from jostle.finetune.task import TrainingTask
from jostle.models.starters import starter_folder
from jostle.storage.store import Store
from jostle.vision.masks import connected, dilate

type Spoiler = Callable[[Episode, EpisodeLabels], tuple[Episode, EpisodeLabels]]


def _merged(episode: Episode, labels: EpisodeLabels) -> tuple[Episode, EpisodeLabels]:
    """Objects that touch are one sure, confirmed object."""
    ids = np.stack([connected(dilate(each > 0, 3)) * (each > 0) for each in labels.ids])
    return episode, EpisodeLabels(ids.astype(np.uint16), np.zeros(ids.shape, bool))


def _shifted(episode: Episode, labels: EpisodeLabels) -> tuple[Episode, EpisodeLabels]:
    """The labels lie 12 pixels beside their objects."""
    ids, unsure = (np.roll(each, 12, axis=2) for each in (labels.ids, labels.unsure))
    return episode, replace(labels, ids=ids, unsure=unsure)


def _turning(episode: Episode, labels: EpisodeLabels) -> tuple[Episode, EpisodeLabels]:
    """Nothing is pushed, the camera turns by 2 degrees a frame, and the pile is one object."""
    first = Clip((LabeledFrame.sure(episode.frames[0], labels.ids[0] > 0),), np.eye(4))
    whole = tuple(slice(0, side) for side in labels.ids.shape[1:])
    views = [rolled(first, whole, np.radians(2 * t)).views[0] for t in range(len(episode.frames))]
    camera = episode.frames[0].calibration
    frames = tuple(replace(view.frame, calibration=camera) for view in views)
    ids = np.stack([view.ids == 1 for view in views]).astype(np.uint16)
    return replace(episode, frames=frames), EpisodeLabels(ids, np.zeros(ids.shape, bool))


SPOILERS: dict[str, Spoiler] = {"merged": _merged, "shifted": _shifted, "turning": _turning}


def spoiled(source: Store, kind: str, names: list[str]) -> Store:
    store = Store.create(source.path.with_name(f"{source.path.name}-{kind}"))
    for name in sorted(set(names).difference(store.labeled())):
        episode, labels = SPOILERS[kind](source.read_episode(name), source.read_labels(name))
        store.add_labels(store.add_episode(episode, name), labels, "starter", {})
    return store


RECIPES = {
    "tuned": (None, 800, None),
    "twin": (None, 800, None),
    "touched": (None, 20, 1e-4),
    "merged": ("merged", 150, None),
    "shifted": ("shifted", 150, None),
}
"""What spoils each model's labels, and its steps and learning rate. Each has its own seed."""


def trained(name: str, source: Store, episodes: list[str]) -> Path:
    """The model's folder, which is kept beside the store."""
    if name == "starter":
        return starter_folder("msmformer")
    folder = source.path.with_name(f"{source.path.name}-models") / name
    if not folder.exists():
        kind, steps, rate = RECIPES[name]
        store = spoiled(source, kind, episodes) if kind else source
        task = TrainingTask(
            folder=folder.with_suffix(".training"),
            curves=folder.with_suffix(".curves"),
            name="starter",
            seed=list(RECIPES).index(name),
            finetune=FinetuneSettings(
                minutes=600, steps=steps, learning_rate=rate, synthetic_scenes=steps // 30 + 5
            ),
            store=store.path,
            label_versions={each: store.label_versions(each)[-1] for each in episodes},
        )
        task.begin(lambda into: shutil.copytree(starter_folder("msmformer"), into))
        work(task)
        task.trained.rename(folder)
    return folder
