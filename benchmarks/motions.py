"""What the robot program sends with a real cell's settings, for true scenes and spoiled ones."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import in_parallel
from jostle.sim.cell import add_objects, simulated_cell
from jostle.sim.piles import arrange
from jostle.storage.models.loading import load_segmenter
from tests.robot.sweeps import (
    DEPTHS,
    GLASSES,
    MASKS,
    lab_settings,
    min_gaps,
    sent_for,
    spoiled,
    with_a_box,
    with_glass,
)

CAMERA = "sim.camera_position=[0.9, -0.02, 0.8]", "sim.camera_target=[0.52, -0.02, 0]"
SPOILED = 3
"""Versions of each scene. It has one more with each of the `GLASSES`."""


def trial(
    objects: Path | None, seed: int
) -> tuple[list[set[str]], list[tuple[int, dict[str, float]]]]:
    """The actions that a pile gets, as it is and then with each glass; and the motions and least
    gaps of all its versions."""
    rng = np.random.default_rng(seed)
    lab = lab_settings(*CAMERA, f"sim.objects={objects or 'null'}", f"sim.household_seed={seed}")
    area = lab.areas()[0]

    def stock(world, scratch):
        bodies = add_objects(world, lab.sim, int(rng.integers(5, 9)), rng, scratch)
        arrange(world, bodies, np.add(area.low, area.high)[:2] / 2, rng.choice((0.15, 0.5)), rng)
        return bodies

    with simulated_cell(lab.sim, lab.robot, rng, stock) as cell:
        frame = cell.camera.capture()
    masks = load_segmenter("msmformer").segment(frame).labels
    ordinary = sent_for(frame, masks, lab, rng)
    judged = [(len(ordinary.motions), min_gaps(ordinary.motions, lab.robot))]
    for _ in range(SPOILED):
        boxed = with_a_box(rng)
        seen = spoiled(frame, masks, rng.choice(DEPTHS), rng.choice(MASKS), rng)
        motions = sent_for(*seen, boxed, rng, everything=True).motions
        judged.append((len(motions), min_gaps(motions, boxed.robot)))
    actions = [ordinary.actions]
    for kind in GLASSES:
        seen, glass = with_glass(frame, kind, rng, lab.kept_area)
        sent = sent_for(seen, masks, lab, rng, everything=True)
        actions.append(sent.actions)
        judged.append((len(sent.motions), min_gaps(sent.motions, lab.robot, glass=glass)))
    return actions, judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=60)
    parser.add_argument("--objects", type=Path, help="a folder of URDFs or meshes")
    options = parser.parse_args()
    actions, judged = zip(
        *in_parallel(partial(trial, options.objects), range(options.scenes)), strict=True
    )
    for name, some in (
        ("ordinary scenes", [each[0] for each in actions]),
        ("scenes with glass", [one for each in actions for one in each[1:]]),
    ):
        print(f"of {len(some)} {name}, {sum(map(bool, some))} get a plan")
        for kind in ("push", "grasp"):
            print(f"  {sum(kind in each for each in some)} get a {kind}")
    counts, gaps = zip(*(each for scene in judged for each in scene), strict=True)
    print(f"{sum(counts)} motions, in {np.count_nonzero(counts)} of {len(counts)} cases")
    for kind in gaps[0]:
        by_case = [each[kind] for each in gaps]
        breaches = sum(gap <= 0 for gap in by_case)
        print(f"{kind}: {breaches} breaches; least gap {1000 * min(by_case):.1f} mm")


if __name__ == "__main__":
    main()
