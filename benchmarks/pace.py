"""How long a simulated episode takes, and how long an arm would wait for software."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import one_thread
from jostle.collector.collect import Collector
from jostle.collector.settings import CollectorSettings
from jostle.storage.store import Store
from tests.helpers import add_labeled_boxes
from tests.workflow.runs import Runs
from tests.workflow.sabotage import doing


def episode_seconds(folder: Path, count: int) -> None:
    """From a new world to the commit. Only those with all 8 pushes and 2 grasps count."""
    one_thread()
    store, seconds = Store.create(folder), []
    with Collector(store, CollectorSettings(pushes=8, grasps=2)) as collector:
        collector.collect()  # Loads the libraries.
        while len(seconds) < count:
            began = time.monotonic()
            name = collector.collect(attempt=len(seconds)).name
            if name and store.summaries()[name][-3:-1] == (8, 2):
                seconds.append(time.monotonic() - began)
    print(f"8 pushes and 2 grasps: median {np.median(seconds):.1f} s, at most {max(seconds):.1f} s")


def waiting(folder: Path, count: int) -> None:
    """In a real `jostle run` with the overnight settings, while it labels and trains."""
    runs = Runs(folder)
    store = add_labeled_boxes(Store.create(runs.store), 2)
    settings = "run.finetune_every=2", "finetune.synthetic_scenes=4"
    run = runs.start("--config", "configs/overnight.yaml", settings=settings)
    try:
        runs.wait_for(lambda: doing(runs, "trainer").startswith("training"))
        first = len(store.episodes()) + 1
        for more in range(1, count + 1):
            runs.wait_for(lambda more=more: len(store.episodes()) >= first + more, 1)
        assert doing(runs, "trainer").startswith("training")
        run.terminate(), run.wait()
    finally:
        runs.end()
    spent = [store.record(name).seconds for name in store.episodes()[first : first + count]]
    moving, idle = np.mean([(each.moving, each.waiting) for each in spent], axis=0)
    print(
        f"with its reset, an episode moves for {moving:.0f} s and waits for {idle:.1f} s: ", end=""
    )
    print(f"{idle / (idle + moving):.1%} of the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("episode", "waiting"))
    parser.add_argument("--episodes", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (episode_seconds if options.what == "episode" else waiting)(Path(folder), options.episodes)


if __name__ == "__main__":
    main()
