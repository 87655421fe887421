"""The weighted F of shape networks, and the time to plan a grasp among five objects."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.common import SHARED
from jostle.collector.execution.skills import Skills
from jostle.collector.perception import Perception
from jostle.collector.settings import CollectorSettings
from jostle.finetune.data.shapes import check_views, predicted_classes
from jostle.grasping.planner import GraspPlanner
from jostle.models.shape_network import load_shape_network
from jostle.models.starters import starter_folder
from jostle.sim.cell import simulated_cell
from jostle.sim.noise import SensorNoise
from jostle.sim.procedural.primitive_scenes import class_image
from jostle.sim.settings import SimSettings
from jostle.storage.models.loading import load_segmenter
from jostle.vision.depth_filters import denoised
from jostle.vision.weighted_f import class_means, frame_scores


def score(models: list[Path], scenes: int) -> None:
    """Each scene has a random sensor, and is given raw, and cleaned from four exposures."""
    networks, rng = [load_shape_network(model) for model in models], np.random.default_rng(1)
    rows: dict[tuple[Path, str], list] = {}
    for view in check_views(scenes):
        noise = SensorNoise.random(rng)
        seed = rng.integers(2**32)
        drifts = None, rng, rng, rng
        exposures = [noise.depth(view.frame, np.random.default_rng(seed), each) for each in drifts]
        for name, depth in (("raw", exposures[0]), ("cleaned", denoised(exposures))):
            for model, network in zip(models, networks, strict=True):
                found = predicted_classes(network, replace(view.frame, depth=depth))
                rows.setdefault((model, name), []).append(
                    frame_scores(found, class_image(view.ids))
                )
    for (model, name), scores in rows.items():
        means = ", ".join(f"{kind} {mean:.3f}" for kind, mean in class_means(scores).items())
        print(f"{model}, {name}: {means} ± {1.96 * stats.sem(np.nanmean(scores, axis=1)):.3f}")


def time_planning(objects: Path, scenes: int) -> None:
    """From the exposures to a grasp whose whole path is checked, or to the last refusal."""
    settings = CollectorSettings(sim=SimSettings(objects=objects, least_objects=5, most_objects=5))
    segmenter, planner, seconds = load_segmenter(), GraspPlanner.load(settings.grasping), []
    for seed in range(scenes + 1):
        with simulated_cell(settings.sim, settings.robot, np.random.default_rng(seed)) as cell:
            frame, exposures = cell.camera.capture(), cell.camera.exposures(4)
            began = time.perf_counter()
            frame = replace(frame, depth=denoised(exposures))
            scene = Perception(cell.devices, segmenter, settings.robot).scene(frame)
            Skills(cell.devices, scene).first_feasible(planner.propose(scene).grasps)
            seconds.append(time.perf_counter() - began)
    first, *rest = seconds
    print(
        f"planning: median {np.median(rest):.2f} s, longest {max(rest):.2f} s, first {first:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=[starter_folder("shapes")])
    parser.add_argument("--scenes", type=int, default=150)
    parser.add_argument("--piles", type=int, default=30)
    parser.add_argument("--objects", type=Path, default=SHARED / "data/objects")
    options = parser.parse_args()
    score(options.models, options.scenes)
    time_planning(options.objects, options.piles)


if __name__ == "__main__":
    main()
