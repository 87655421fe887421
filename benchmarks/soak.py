"""A long `jostle run` under faults of every kind that it should outlive. Does anything grow?"""

import argparse
import json
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil

from jostle.storage.inspection import status, verify
from jostle.storage.store import Store
from tests.workflow import sabotage
from tests.workflow.runs import Runs

DEVICE_FAULTS = (
    "[camera_hangs, camera_disconnects, camera_repeats, camera_dark, "
    "arm_collides, arm_refuses, object_drops, object_sticks]"
)
SETTINGS = (
    *(f"collector.sim.faults={DEVICE_FAULTS}", "collector.sim.fault_chance=0.0004"),
    *("collector.pushes=6", "collector.grasps=2", "run.finetune_every=8"),
    *("finetune.minutes=1.5", "finetune.synthetic_scenes=10", "finetune.most_frames=100"),
    *("finetune.checkpoint_seconds=20", "finetune.most_validation_episodes=4"),
    "finetune.keep_refused=1",
)
FAULT_EVERY_S, SAMPLE_EVERY_S, PERIODS = 150, 20, 6
WHOLE_RUN_FAULTS = ("coordinator", "raylet", "gcs")
"""These come first, since each starts Ray afresh and so would hide a leak."""


def faults(runs: Runs):
    """Pairs of a name and a function that says whether it has struck."""
    for role in WHOLE_RUN_FAULTS:
        yield f"{role} killed", partial(sabotage.kill, runs, role)
    yield "chunk deleted", partial(delete_a_chunk, runs)
    yield from cycle(
        [
            ("collector killed", partial(sabotage.kill, runs, "collector")),
            ("NaN in training", partial(sabotage.poison_training, runs)),
            ("labeller killed", partial(sabotage.kill, runs, "labeller")),
            ("trainer out of memory", partial(sabotage.starve_training, runs)),
            ("pause and resume", lambda: not runs.jostle("pause")[0] + runs.jostle("resume")[0]),
            ("trainer killed", partial(sabotage.kill, runs, "judge")),
        ]
    )


def delete_a_chunk(runs: Runs) -> bool:
    chunks = sorted(runs.store.glob("labels/*/v1/ids/c/0/0/0"))
    return bool(chunks) and not chunks[0].unlink()


def sample(runs: Runs) -> dict[str, float]:
    """Training and labelling come and go, so the processes that last are also counted apart."""
    row, collectors = Counter(), runs.playing("collector")
    for process in runs.alive():
        with suppress(psutil.Error, IndexError):
            title, memory = process.cmdline()[0], process.memory_full_info().pss / 1e6
            row["all MB"] += memory
            row["all files"] += process.num_fds()
            if process in collectors:
                row["collector MB"], row["collector files"] = memory, process.num_fds()
            elif not title.startswith("ray::") or title.endswith("Agent"):
                row["persistent MB"] += memory
                row["persistent files"] += process.num_fds()
            if title.endswith("gcs_server"):
                row["Ray's logs MB"] = size(Path(process.environ()["HOME"]), "session_2*/logs/**/*")
    row["run.log MB"] = size(runs.store, "work/run.log*")
    row["work/ MB"] = size(runs.store, "work/**/*") - size(runs.store, "work/training/**/*")
    return row


def size(folder: Path, pattern: str) -> float:
    total = 0
    with suppress(OSError):
        for path in folder.glob(pattern):
            total += path.lstat().st_size
    return total / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--minutes", type=float, default=90.2)
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    runs, rows, struck = Runs(options.out.absolute()), [], Counter()
    arguments = "--config", "configs/overnight.yaml", f"--hours={options.minutes / 60}"
    run, began = runs.start(*arguments, settings=SETTINGS), time.monotonic()
    coming, waiting, doomed = faults(runs), {}, "episode-000005"
    next_fault, next_sample = FAULT_EVERY_S, SAMPLE_EVERY_S
    try:
        while run.poll() is None:
            now = time.monotonic() - began
            if now > next_fault and now < 60 * options.minutes - FAULT_EVERY_S:
                next_fault += FAULT_EVERY_S
                waiting.update([next(coming)])
            for name, strike in list(waiting.items()):
                with suppress(psutil.Error, FileNotFoundError):
                    if strike():
                        struck[name] += 1
                        del waiting[name]
            struck["labeller crashed on one episode"] += sabotage.crash_labeller_on(runs, doomed)
            if now > next_sample:
                next_sample += SAMPLE_EVERY_S
                rows.append({"minute": now / 60} | sample(runs))
                (options.out / "samples.json").write_text(json.dumps(rows))
            time.sleep(1)
        left = len(runs.alive())
    finally:
        runs.end()

    facts = status(store := Store(runs.store))
    print(f"{(time.monotonic() - began) / 60:.0f} minutes; {facts['run']}; {left} processes left")
    print(f"{facts['episodes']} episodes, {facts['labeled_episodes']} labelled, ", end="")
    print(f"{len(facts['models']) - 1} candidates; quarantined: {facts['set_aside']}")
    print("inflicted:", dict(struck), "\nverify:", verify(store), "\nmedians by period:")
    for key in max(rows, key=len):
        periods = np.array_split([row.get(key, np.nan) for row in rows], PERIODS)
        print(f"{key:<16}", *(f"{np.nanmedian(each):9.2f}" for each in periods))


if __name__ == "__main__":
    main()
