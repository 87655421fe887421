"""What fine-tuning gains, by the number of scenes, and how near true labels would come.

The robot collects and labels the scenes with the starter. Each row is then one `jostle finetune`
from the starter, with a store that holds only the first so many. The stores are kept, so a stopped
benchmark goes on where it was.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.common import SHARED, in_parallel, triple
from benchmarks.episodes import own_episodes
from benchmarks.segmenters import mosd_scores
from jostle.core.episode import EpisodeLabels
from jostle.core.segmenter import Segmenter
from jostle.labeling.job import label_stored
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from jostle.vision.metrics import Scores, mean_scores, score
from jostle.workflow.config import load_config
from jostle.workflow.true_scores import new_pile
from tests.helpers import episode_of

FULL = ("msmformer-15", "msmformer-15-true")
"""Trained in turn, each on all cores."""
CURVE = ("msmformer-15", "msmformer-9", "msmformer-3", "maskrcnn-15")
"""Trained side by side, each on one core."""


@dataclass(frozen=True)
class Measured:
    piles: list[Scores]
    mosd: Scores

    def __str__(self) -> str:
        first, whole = mean_scores(self.piles[:50]), mean_scores(self.piles)
        piles = f"the first 50 piles {triple(first)}; all {len(self.piles)} {triple(whole)}"
        return f"{piles}; mOSD {triple(self.mosd)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/learning-benchmark"))
    parser.add_argument("--objects", type=Path, default=SHARED / "data/objects")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--curve-minutes", type=float, default=8)
    parser.add_argument("--piles", type=int, default=200)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    options.episodes = 15
    collected = Store(own_episodes(options)[0].place)
    label_stored(collected, collected.unlabeled(), LabelingSettings())
    piles = new_piles(options, collected.path.with_name(f"{collected.path.name}-piles"))

    row = partial(_row, options.set, collected.path, piles.path)
    agreed = [row(options.minutes, os.process_cpu_count(), name) for name in FULL]
    agreed += in_parallel(partial(row, options.curve_minutes, 1), CURVE)
    print(f"The gate agreed with the truth in {sum(agreed)} of {len(agreed)} runs")


def _row(
    settings: list[str], collected: Path, piles: Path, minutes: float, cores: int, row: str
) -> bool:
    """Prints the row. Returns whether the gate agreed with the truth."""
    network, scenes, *true = row.split("-")
    row += f"-{minutes:g}min-{cores}cores"
    store = _subset(Store(collected), int(scenes), bool(true), row)
    if store.models.records()[-1].verdict is None:
        given = [f"--minutes={minutes}", *(f"--set={each}" for each in settings)]
        environment = os.environ | {"OMP_NUM_THREADS": str(cores)}
        for command in (["use", store.path, network], ["finetune", store.path, *given]):
            subprocess.run([sys.executable, "-m", "jostle", *command], check=True, env=environment)
    candidate = store.models.records()[-1]
    models = network, store.models.folder(candidate.name)
    before, after = (_measure(piles, model) for model in models)
    gains = [new.summary - old.summary for old, new in zip(before.piles, after.piles, strict=True)]
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    lines = [f"== {row}", f"starter: {before}", f"tuned: {after}"]
    if cores > 1 and not true:
        lines += [f"with zoom-in: {_measure(piles, model, zoom=True)}" for model in models]
    lines += [f"true gain {np.mean(gains):+.1f} ± {margin:.1f} (95%)", candidate.outcome]
    print("\n== ".join(lines), flush=True)
    return candidate.promoted == (np.mean(gains) > 0)


def new_piles(options: argparse.Namespace, path: Path) -> Store:
    """New piles, as first seen, kept as episodes of one frame."""
    given = [f"collector.seed={options.seed}", f"collector.sim.objects={options.objects}"]
    settings, store = load_config(None, given).collector, Store.create(path)
    for index in range(len(store.episodes()), options.piles):
        frame, truth = new_pile(settings, index)
        store.add_episode(episode_of([frame]), truth=truth[None])
    return store


def _subset(source: Store, scenes: int, true_labels: bool, name: str) -> Store:
    store = Store.create(source.path.with_name(f"{source.path.name}-{name}"))
    for episode in source.episodes()[len(store.labeled()) : scenes]:
        labels = source.read_labels(episode)
        if true_labels:
            truth = read_truth(source, episode)
            labels = EpisodeLabels(truth, np.zeros(truth.shape, bool))
        if episode not in store.episodes():
            store.add_episode(source.read_episode(episode), episode)
        store.add_labels(episode, labels, "truth" if true_labels else "starter", {})
    return store


def _measure(path: Path, model: Path | str, zoom: bool = False) -> Measured:
    segmenter = load_segmenter(model, zoom)
    piles = pile_scores(Store(path), segmenter)
    return Measured(piles, mean_scores(mosd_scores(segmenter).values()))


def pile_scores(piles: Store, segmenter: Segmenter) -> list[Scores]:
    return [
        score(segmenter.segment(piles.read_frames(name)[0]).labels, read_truth(piles, name)[0])
        for name in piles.episodes()
    ]


if __name__ == "__main__":
    main()
