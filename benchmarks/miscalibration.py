"""What a calibration that is 5 mm and a degree off costs, on the same piles as an exact one."""

import argparse
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import in_parallel
from benchmarks.quality import Quality
from jostle.collector.collect import Collector
from jostle.collector.settings import REAL_DEFAULTS
from jostle.labeling.job import label_stored
from jostle.sim import fault_injection
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from jostle.workflow.config import load_config
from tests.collector.contacts import watch_contacts

SHIFT_M, TURN_RAD = 0.005, np.radians(1)
LIMITS = [f"robot.{key}={REAL_DEFAULTS['robot'][key]}" for key in ("clearance", "force_limit")]
"""A real cell's. Its slower speeds would only lengthen the run."""


def trial(options: argparse.Namespace, case: tuple[bool, int]) -> tuple[Counter, Quality]:
    (is_off, seed), tally, quality = case, Counter(), Quality()
    shift, turn = np.random.default_rng(seed).normal(size=(2, 3))
    shift *= is_off * SHIFT_M / np.linalg.norm(shift)
    turn *= is_off * TURN_RAD / np.linalg.norm(turn)
    given = [
        f"seed={seed}",
        f"sim.camera_shift={shift.tolist()}",
        f"sim.camera_turn={turn.tolist()}",
    ]
    config = load_config(
        options.config, [f"collector.{each}" for each in (*given, *LIMITS)] + options.set
    )
    contacts, real = [], fault_injection.FaultInjector

    def watching(cell, *rest):
        contacts.append(watch_contacts(cell)[0])
        return real(cell, *rest)

    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(fault_injection, "FaultInjector", watching),
    ):
        store = Store.create(Path(scratch, "store"))
        with Collector(store, config.collector) as collector:
            for attempt in range(options.episodes):
                if error := collector.collect(attempt=attempt).error:
                    tally[f"fault: {error}"] += 1
        label_stored(store, store.episodes(), config.labeling)
        for name in store.episodes():
            labels = store.read_labels(name)
            quality += Quality.of(labels.ids, read_truth(store, name), labels.unsure)
            tally["episodes"] += 1
            for action in store.record(name).actions:
                ending = action.outcome if action.kind == "grasp" else action.completed
                tally[f"{action.kind}: {ending}"] += 1
    for kind in ("other links", "furniture"):
        tally[f"cells with a contact of {kind}"] += any(each[kind] for each in contacts)
    return tally, quality


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--errors", type=int, default=20, help="each in other directions")
    parser.add_argument("--episodes", type=int, default=1, help="with each")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    for is_off in (False, True):
        cases = [(is_off, seed) for seed in range(options.errors)]
        tallies, qualities = zip(*in_parallel(partial(trial, options), cases), strict=True)
        print("5 mm and 1 degree off" if is_off else "exact")
        for name, count in sorted(sum(tallies, Counter()).items()):
            print(f"  {name}: {count}")
        print(f"  labels: {sum(qualities, Quality()).details()}", flush=True)


if __name__ == "__main__":
    main()
