"""The table of grasping trials. Each trial is kept in a file, so a run that is cut off goes on."""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.common import SHARED, in_parallel
from benchmarks.grasping.objects import scanned
from benchmarks.grasping.trials import TESTS, Result, Trial, run_trial
from jostle.collector.settings import CollectorSettings
from jostle.grasping.settings import GraspSettings
from jostle.sim.object_files import object_files

METHODS = ("quality", "mc", "ts", "top-down")


def kept_trial(job: tuple[Trial, Path]) -> Result:
    trial, file = job
    if not file.exists():
        file.write_text(json.dumps(asdict(run_trial(trial))))
    return Result(**json.loads(file.read_text()))


def share(won: int, tried: int) -> str:
    """With Wilson's 95% interval."""
    low, high = stats.binomtest(won, tried).proportion_ci(method="wilson")
    return f"{won / tried:.1%} ({100 * low:.0f} to {100 * high:.0f}), {won} of {tried}"


def share_by_scenes(won: list[int], tried: list[int]) -> str:
    """Tries in one scene are not independent, so the interval comes from resampling scenes."""
    found = stats.bootstrap(
        (won, tried),
        lambda won, tried, axis: won.sum(axis) / tried.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    low, high = 100 * np.array(found.confidence_interval)
    return f"{sum(won) / sum(tried):.1%} ({low:.0f} to {high:.0f}), {sum(won)} of {sum(tried)}"


def report(test: str, results: list[Result]) -> None:
    won = [result.tries.count("held") for result in results]
    if test == "clutter":
        cleared, counts = [r.cleared for r in results], [len(r.names) for r in results]
        print("  tries that succeed:", share_by_scenes(won, [len(r.tries) for r in results]))
        print("  objects cleared:", share_by_scenes(cleared, counts))
        print("  scenes cleared:", share(int(np.equal(cleared, counts).sum()), len(results)))
    else:
        print("  success:", share(sum(won), len(results)))
        print("  failed on:", dict(Counter(r.names[0] for r in results if r.tries != ["held"])))
    print("  tries:", dict(Counter(outcome for r in results for outcome in r.tries)))
    total = {key: sum(getattr(r, key) for r in results) for key in ("left_out", "drawn", "scenes")}
    print(
        f"  left out by the rule: {total['left_out'] / total['drawn']:.0%} of objects, in "
        f"{1 - len(results) / total['scenes']:.0%} of scenes; "
        f"{sum(r.outside for r in results)} more scenes reached out of the workspace",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=TESTS)
    parser.add_argument("--trials", type=int, default=120, help="in a row of single objects")
    parser.add_argument("--scenes", type=int, default=100, help="of clutter")
    parser.add_argument("--objects", type=Path, default=SHARED / "data/objects", help="URDFs")
    parser.add_argument("--segmenter", default="msmformer")
    parser.add_argument("--shapes", type=Path, help="a shape network, in place of the starter")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, required=True, help="a new folder, or one to go on in")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    given, kept = (
        f"{options.objects} {options.segmenter} {options.shapes}",
        options.keep / "options",
    )
    if kept.exists() and kept.read_text() != given:
        parser.error(f"{options.keep} holds trials with other objects or models")
    kept.write_text(given)
    for file in object_files(options.objects):
        scanned(file)  # Before the workers, who would all write its collision shape at once.
    for method in options.methods:
        settings = CollectorSettings(grasping=GraspSettings(ranking=method, model=options.shapes))
        for test in options.tests:
            print(f"{method}, {test}")
            if (method, test) == ("top-down", "part"):
                print("  it knows no parts")
                continue
            jobs = [
                (
                    Trial(test, index, options.seed, options.objects, options.segmenter, settings),
                    options.keep / f"{method}-{test}-{options.seed}-{index}.json",
                )
                for index in range(options.scenes if test == "clutter" else options.trials)
            ]
            report(test, in_parallel(kept_trial, jobs))


if __name__ == "__main__":
    main()
