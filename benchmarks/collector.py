"""What the simulated robot really touches, and how often its verdict on a grasp is right."""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from jostle.collector.episode import EpisodeRunner
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import MotionError
from jostle.sim.cell import simulated_cell
from jostle.sim.settings import SimSettings
from jostle.storage.models.loading import load_segmenter
from tests.collector.contacts import watch_contacts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--objects", type=Path, help="a folder of URDFs or meshes")
    options = parser.parse_args()
    torch.set_num_threads(1)
    settings = CollectorSettings(sim=SimSettings(objects=options.objects))
    segmenter, tally, touches = load_segmenter("msmformer"), Counter(), []
    began = time.monotonic()
    for seed in range(options.episodes):
        rng = np.random.default_rng(seed)
        with simulated_cell(settings.sim, settings.robot, rng) as cell:
            contacts, speeds = watch_contacts(cell)
            runner = EpisodeRunner(cell.devices, segmenter, "starter", settings, rng)
            try:
                runner.run()
            except MotionError as error:
                tally[f"ended early: {error}"] += 1
            tally["objects off the table"] += sum(
                cell.world.position(o)[2] < 0 for o in cell.objects
            )
        for action in runner.episode.actions:
            done = action.completed if action.kind == "push" else action.success
            tally[f"{action.kind}: {'done' if done else 'failed'}"] += 1
        tally.update(
            {
                f"steps touching with {kind}": contacts[kind]
                for kind in ("fingers", "load against the palm", "other links")
            }
        )
        tally["steps touching the table"] += contacts["furniture"]
        touches += speeds
    for name, count in sorted(tally.items()):
        print(f"{name}: {count}")
    fast = sum(speed > 1.2 * settings.robot.contact_speed for speed in touches)
    print(f"first touches: {len(touches)}, {fast} of them fast, at most {max(touches):.3f} m/s")
    print(f"{(time.monotonic() - began) / options.episodes:.0f} s an episode")


if __name__ == "__main__":
    main()
