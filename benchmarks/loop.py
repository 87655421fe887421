"""Does the loop make the model truly better? One turn of `jostle run` for each of three seeds.

Each seed has its own household set, table and scenes. The stores are kept, so a stopped benchmark
goes on where it was.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.common import triple
from jostle.storage.store import Store
from jostle.vision.measures import mean_scores
from jostle.workflow.config import load_config
from jostle.workflow.true_scores import true_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/loop-benchmark"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--episodes", type=int, default=12)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--piles", type=int, default=40)
    options = parser.parse_args()
    for seed in options.seeds:
        seeded = ("collector.seed", "collector.sim.household_seed", "finetune.seed")
        settings = [f"{key}={seed}" for key in seeded]
        settings += [
            f"run.finetune_every={options.episodes}",
            f"finetune.minutes={options.minutes}",
        ]
        path = options.out / f"seed-{seed}"
        command = [sys.executable, "-m", "jostle", "run", path, f"--episodes={options.episodes}"]
        subprocess.run([*command, *(f"--set={each}" for each in settings)], check=True)

        store = Store(path)
        candidate = store.models.records()[1]
        collector = load_config(None, settings).collector
        scores = true_scores(store, ["starter", candidate.name], collector, options.piles)
        before, after = scores.values()
        gains = [new.summary - old.summary for old, new in zip(before, after, strict=True)]
        margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
        print(f"== seed {seed}: {candidate.outcome}")
        print(f"== truth: {triple(mean_scores(before))} -> {triple(mean_scores(after))}")
        print(f"== true gain {np.mean(gains):+.1f} ± {margin:.1f} (95%)", flush=True)


if __name__ == "__main__":
    main()
