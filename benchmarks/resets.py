"""Episodes in a row on one simulated table that only the robot resets. How good are its piles?"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from benchmarks.common import one_thread
from jostle.collector.collect import Collector
from jostle.collector.episode import EpisodeRunner
from jostle.sim import persistent
from jostle.storage.store import Store
from jostle.vision.drawing import contact_sheet
from jostle.workflow.config import load_config
from jostle.workflow.supervisor.restart_policy import RestartPolicy

TOUCH_M = 0.002
LAST = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=50)
    parser.add_argument("--out", type=Path, help="keep the store and a picture of the piles here")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    one_thread()
    config = load_config(Path("configs/overnight.yaml"), options.set)
    settings, (area, supply) = config.collector, config.collector.areas()
    opened, seen, piles, faults = [], [], [], Counter()
    persistent_cell, begin = persistent.persistent_cell, EpisodeRunner.begin

    @contextmanager
    def spying(*arguments):
        with persistent_cell(*arguments) as cell:
            opened.append(cell)
            yield cell

    def measuring(runner):
        begin(runner)
        world, objects = opened[-1].world, opened[-1].objects
        spare = {o for o in objects if supply.contains(world.position(o))}
        # What has left the pile's area, and is still on the table, counts against the pile.
        pile = {o for o in objects if world.position(o)[2] > 0} - spare
        touching = {a for a in pile if any(world.gap(a, b, 1) <= TOUCH_M for b in pile - {a})}
        inside = {o for o in pile if area.contains(world.position(o))}
        lost = sum(not settings.robot.workspace.contains(world.position(o)) for o in objects)
        seen.append((len(touching), len(pile), lost, inside))

    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(persistent, "persistent_cell", spying),
        patch.object(EpisodeRunner, "begin", measuring),
    ):
        store = Store.create((options.out or Path(scratch)) / "store")
        retries = RestartPolicy(config.run.retries, 0)
        began = time.monotonic()
        with Collector(store, settings) as collector:
            while len(piles) < options.episodes:
                result = collector.collect(attempt=retries.failures)
                if result.error:
                    retries.failed(result.error)
                    faults[str(result.error)] += 1
                elif result.name:
                    retries.succeeded()
                if result.name:
                    piles.append(seen[-1])
                    touching, count, lost, _ = seen[-1]
                    print(f"{result.name}: {touching} of {count} touch; {lost} lost", flush=True)
        if options.out:
            firsts = [store.read_frames(name, [0])[0].color for name in store.episodes()]
            Image.fromarray(contact_sheet(firsts[-24:])).save(options.out / "piles.png")
        actions = [each.pushes + each.grasps for each in store.summaries().values()]

    for title, some in (("all", piles), (f"the last {LAST}", piles[-LAST:])):
        touching, count = np.sum([pile[:2] for pile in some], axis=0)
        print(f"{title}: {touching} of {count} objects touch another ({touching / count:.0%})")
    sets = [frozenset(pile[3]) for pile in piles]
    print(f"objects in a pile: {np.mean(list(map(len, sets))):.1f}, in {len(set(sets))} selections")
    print(f"out of the workspace at the end: {piles[-1][2]} of {settings.sim.table_objects}")
    print(f"actions in an episode: {np.mean(actions):.1f}, at least {min(actions)}")
    print(f"{(time.monotonic() - began) / len(piles):.0f} s an episode, with its reset")
    for reason, count in faults.items():
        print(f"{count} faults: {reason}")


if __name__ == "__main__":
    main()
