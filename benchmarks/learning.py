"""What fine-tuning gains, by the number of scenes, and how near true labels would come.

The robot collects and labels the scenes with the starter. Each row is then one `jostle finetune`
from the starter, on one core, with a store that holds only the first so many. The stores are kept,
so a stopped benchmark goes on where it was.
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
from jostle import load_segmenter
from jostle.core.episode import EpisodeLabels
from jostle.labeling.job import label_stored
from jostle.labeling.settings import LabelingSettings
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from jostle.vision.measures import Scores, mean_scores, score
from jostle.workflow.config import load_config
from jostle.workflow.head import SHARED_CORES
from jostle.workflow.true_scores import new_pile
from tests.helpers import episode_of

ROWS = ("msmformer-15", "msmformer-15-true", "msmformer-9", "msmformer-3", "maskrcnn-15")


@dataclass(frozen=True)
class Measured:
    piles: list[Scores]
    mosd: Scores

    @property
    def missed(self) -> float:
        return 100 - mean_scores(self.piles).pct75

    def __str__(self) -> str:
        piles = triple(mean_scores(self.piles))
        return f"piles {piles}, missed {self.missed:.1f}; mOSD {triple(self.mosd)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS, help="NETWORK-SCENES, or ...-true")
    parser.add_argument("--out", type=Path, default=Path("runs/learning-benchmark"))
    parser.add_argument("--objects", type=Path, default=SHARED / "data/objects")
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--piles", type=int, default=50)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    options.episodes = 15
    collected = Store(own_episodes(options)[0].place)
    label_stored(collected, collected.unlabeled(), LabelingSettings())
    piles = _piles(options, collected.path.with_name(f"{collected.path.name}-piles"))

    rows = in_parallel(partial(_row, options, collected.path, piles.path), options.rows)
    print(f"The gate agreed with the truth in {sum(rows)} of {len(rows)} runs")


def _row(options: argparse.Namespace, collected: Path, piles: Path, row: str) -> bool:
    """Prints the row. Returns whether the gate agreed with the truth."""
    network, scenes, *true = row.split("-")
    store = _subset(Store(collected), int(scenes), bool(true), f"{row}-{options.minutes:g}min")
    if store.models.records()[-1].verdict is None:
        settings = [f"--minutes={options.minutes}", *(f"--set={each}" for each in options.set)]
        for command in (["use", store.path, network], ["finetune", store.path, *settings]):
            environment = os.environ | SHARED_CORES | {"OMP_NUM_THREADS": "1"}
            subprocess.run([sys.executable, "-m", "jostle", *command], check=True, env=environment)
    candidate = store.models.records()[-1]
    models = network, store.models.folder(candidate.name)
    before, after = (_measure(piles, model) for model in models)
    gains = [new.summary - old.summary for old, new in zip(before.piles, after.piles, strict=True)]
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    lines = [f"== {row}", f"starter: {before}", f"tuned: {after}"]
    if row == ROWS[0]:
        lines += [f"with zoom-in: {_measure(piles, model, zoom=True)}" for model in models]
    lines += [f"true gain {np.mean(gains):+.1f} ± {margin:.1f} (95%)", candidate.outcome]
    print("\n== ".join(lines), flush=True)
    return candidate.promoted == (np.mean(gains) > 0)


def _piles(options: argparse.Namespace, path: Path) -> Store:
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
    store, segmenter = Store(path), load_segmenter(model, zoom)
    piles = [
        score(segmenter.segment(store.read_frames(name)[0]).labels, read_truth(store, name)[0])
        for name in store.episodes()
    ]
    return Measured(piles, mean_scores(mosd_scores(segmenter).values()))


if __name__ == "__main__":
    main()
