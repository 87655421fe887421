"""How often the gate promotes a better, an equal and a spoiled model, from two held-out episodes.

The robot collects and labels the episodes. Models learn from the first 16, and the truth of new
piles says how good each is. Every draw is two of the other episodes. The checks on synthetic
scenes and with zoom-in, which can only refuse, are left out. All is kept, so a stopped run goes on.
"""

import argparse
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.common import SHARED, triple
from benchmarks.episodes import own_episodes
from benchmarks.gate_models import spoiled, trained
from benchmarks.learning import new_piles, pile_scores
from jostle import load_segmenter
from jostle.finetune.gate.decision import Comparison
from jostle.finetune.gate.held_out import EpisodeScores, HeldOut
from jostle.finetune.settings import GateSettings
from jostle.labeling.job import label_stored
from jostle.labeling.settings import LabelingSettings
from jostle.storage.store import Store
from jostle.vision.metrics import Scores, mean_scores

LEARNT = 16
TRIALS = (
    ("tuned", "starter", None),
    ("twin", "starter", None),
    ("tuned", "touched", None),
    ("tuned", "twin", None),
    ("twin", "tuned", None),
    ("merged", "starter", "merged"),
    ("merged", "starter", "turning"),
    ("shifted", "starter", "shifted"),
)
"""A candidate, the current model, and what has spoiled the held-out episodes."""


class Trial:
    def __init__(self, options: argparse.Namespace) -> None:
        self.store = Store(own_episodes(options)[0].place)
        label_stored(self.store, self.store.unlabeled(), LabelingSettings())
        self.learnt, self.pool = self.store.episodes()[:LEARNT], self.store.episodes()[LEARNT:]
        self.options, self.truth = options, cache(self._truth)

    def _truth(self, model: str) -> list[Scores]:
        piles = new_piles(self.options, self.store.path.with_name(f"{self.store.path.name}-piles"))
        return pile_scores(piles, load_segmenter(trained(model, self.store, self.learnt)))

    def evidence(self, model: str, kind: str | None, episode: str) -> EpisodeScores:
        path = self.options.out / "evidence" / f"{self.store.path.name}-{model}-{kind}-{episode}"
        if not path.exists():
            store = spoiled(self.store, kind, [episode]) if kind else self.store
            segmenter = load_segmenter(trained(model, self.store, self.learnt))
            (found,) = HeldOut(store, episode).evidence(
                [segmenter], GateSettings().piles_for_each(2)
            )
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(asdict(found)))
        kept = json.loads(path.read_text())
        piles, frames = ([Scores(**each) for each in kept[key]] for key in ("piles", "frames"))
        return EpisodeScores(piles, frames, kept["moves"])

    def row(self, candidate: str, current: str, kind: str | None) -> str:
        pairs = [
            (self.evidence(candidate, kind, name), self.evidence(current, kind, name))
            for name in self.pool
        ]
        draws = (np.random.default_rng(seed).permutation(len(pairs))[:2] for seed in range(100))
        compared = [Comparison.of([pairs[index] for index in draw]) for draw in draws]
        promoted = sum(each.decide([], GateSettings())[0] for each in compared)
        new, old = (mean_scores(self.truth(model)) for model in (candidate, current))
        return (
            f"{candidate} against {current}, on {kind or 'sound'} episodes: "
            f"truly {triple(old)} to {triple(new)} ({new.summary - old.summary:+.1f}); "
            f"the gate's mean gain {np.mean([each.gain for each in compared]):+.1f}; "
            f"promoted in {promoted} of 100 draws"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gate-benchmark"))
    parser.add_argument("--objects", type=Path, default=SHARED / "data/objects")
    parser.add_argument("--seed", type=int, default=4)
    parser.add_argument("--episodes", type=int, default=LEARNT + 12)
    parser.add_argument("--piles", type=int, default=150, help="to measure the truth on")
    trial = Trial(parser.parse_args())
    for each in TRIALS:
        print(trial.row(*each), flush=True)


if __name__ == "__main__":
    main()
