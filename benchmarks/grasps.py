"""Grasp success with each of some models, on the same piles, with no pushing first.

A grasp succeeded if, by the simulator's truth, exactly one object went from the table to the bin.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.common import SHARED, in_parallel
from jostle import load_segmenter
from jostle.collector.episode import EpisodeRunner
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import MotionError
from jostle.sim.cell import simulated_cell
from jostle.sim.settings import SimSettings
from jostle.workflow.true_scores import pile_rng


def try_pile(job: tuple[str, CollectorSettings, int]) -> Counter[str]:
    model, settings, index = job
    with simulated_cell(settings.sim, settings.robot, rng := pile_rng(settings, index)) as cell:
        runner = EpisodeRunner(cell.devices, load_segmenter(model), model, settings, rng)
        left = [len(cell.objects)]
        tally: Counter[str] = Counter()
        try:
            runner.run(
                lambda *_: left.append(sum(cell.world.position(o)[2] > 0 for o in cell.objects))
            )
        except MotionError:
            tally["tried"] += 1
    taken = -np.diff(left) == 1
    held = [action.success for action in runner.episode.actions]
    return tally + Counter(tried=len(taken), succeeded=int(np.sum(taken & np.array(held, bool))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="such as msmformer, and a store")
    parser.add_argument("--objects", type=Path, default=SHARED / "data/objects")
    parser.add_argument("--piles", type=int, default=30)
    parser.add_argument("--grasps", type=int, default=3, help="the most on one pile")
    parser.add_argument("--seed", type=int, default=3)
    options = parser.parse_args()
    sim = SimSettings(objects=options.objects)
    settings = CollectorSettings(pushes=0, grasps=options.grasps, seed=options.seed, sim=sim)
    for model in options.models:
        jobs = [(model, settings, index) for index in range(options.piles)]
        tally = sum(in_parallel(try_pile, jobs), Counter())
        won, tried = tally["succeeded"], tally["tried"]
        low, high = stats.binomtest(won, tried).proportion_ci(method="wilson")
        print(f"{model}: {won} of {tried}, {won / tried:.0%} ({low:.0%} to {high:.0%})", flush=True)


if __name__ == "__main__":
    main()
