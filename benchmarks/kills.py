"""SIGKILL collecting, labelling, training and promoting at random. Is anything committed harmed?

Each victim is forked from this process, so that its time goes on work and not on imports. Half the
kills come at any moment of the work, and half at a random one of its calls that write, sync or
rename: a kill at any moment would seldom land in a commit.
"""

import argparse
import hashlib
import itertools
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import one_thread
from jostle.collector.collect import Collector
from jostle.finetune.job import finetune
from jostle.labeling.job import label_stored
from jostle.models.starters import starter_folder
from jostle.storage.inspection import status, verify
from jostle.storage.store import Store
from jostle.workflow.config import load_config
from tests.helpers import add_labeled_boxes, verdict

CONFIG = load_config(
    None,
    [
        *("collector.pushes=1", "collector.grasps=0", "finetune.steps=3", "finetune.crops=2"),
        *("finetune.synthetic_scenes=1", "finetune.checkpoint_seconds=0", "finetune.most_frames=4"),
        *("finetune.most_validation_episodes=1", "finetune.keep_refused=1000"),
    ],
)


def collecting(store: Store) -> None:
    with Collector(store, CONFIG.collector) as collector:
        collector.collect()


def labelling(store: Store) -> None:
    label_stored(store, (store.unlabeled() or store.episodes())[-1:], CONFIG.labeling)


def training(store: Store) -> None:
    finetune(store, CONFIG.finetune)


def promoting(store: Store) -> None:
    store.models.add(starter_folder("msmformer"), verdict(True), 0)
    store.models.rollback()


def attempt(job, store: Store, seconds: float = 0, call: int = -1) -> tuple[bool, float, int]:
    """Kill it after `seconds`, or at that call. Whether it died, its seconds, and its calls."""
    began, (reading, writing) = time.monotonic(), os.pipe()
    if not (pid := os.fork()):
        calls = itertools.count()

        def watch(event: str, arguments: tuple) -> None:
            writes = event in ("open", "os.rename", "os.mkdir", "os.remove")
            if writes and str(store.path) in str(arguments[0]) and changes(event, arguments):
                os.write(writing, b".")
                if next(calls) == call:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(watch)
        try:
            job(Store(store.path))
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    os.close(writing)
    if seconds:
        time.sleep(seconds)
        os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), f"{job.__name__} failed after an earlier kill"
    with os.fdopen(reading, "rb") as marks:
        return code != 0, time.monotonic() - began, len(marks.read())


def changes(event: str, arguments: tuple) -> bool:
    """A file that is opened with no mode is about to be synced or locked."""
    return event != "open" or arguments[1] is None or "w" in arguments[1] or "a" in arguments[1]


def committed(store: Store) -> dict[Path, bytes]:
    parts = (store.path / part for part in ("episodes", "labels", "models", "choices"))
    files = (path for part in parts for path in part.rglob("[!.]*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    one_thread()
    rng, kills = np.random.default_rng(options.seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        store = add_labeled_boxes(Store.create(Path(folder, "store")))
        jobs = collecting, labelling, training, promoting
        whole = {job: attempt(job, store)[1:] for job in jobs}
        before = committed(store)
        while kills.total() < options.kills:
            job = jobs[kills.total() % 4]
            seconds, calls = whole[job]
            timed = kills.total() // 4 % 2 == 0
            moment = (
                {"seconds": rng.uniform(0, seconds)} if timed else {"call": rng.integers(calls)}
            )
            kills[job.__name__] += attempt(job, store, **moment)[0]
            after = committed(store)
            harmed = [path for path in before if after.get(path) != before[path]]
            assert not harmed and not verify(store), (harmed, verify(store))
            assert status(store)["frames"] == sum(
                map(len, map(store.read_frames, store.episodes()))
            )
            before = after
        for job in jobs:
            attempt(job, store)
        facts = status(store)
        print(f"{kills.total()} kills, {dict(kills)}: nothing lost or changed, and verify passes")
        print(f"{facts['episodes']} episodes and {len(facts['models'])} models; ", end="")
        print(f"left in staging: {sum(p.is_dir() for p in store.work.glob('staging/*'))}")


if __name__ == "__main__":
    main()
