"""`jostle calibrate` in simulation, with the camera placed all round the table."""

import argparse
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.common import in_parallel
from jostle.collector.calibration.command import calibrate
from jostle.core.errors import JostleError
from jostle.core.frame import Frame
from jostle.sim.cell import SimCamera
from jostle.sim.panda import SimArm
from jostle.workflow.config import load_config
from tests.robot.sweeps import LAB

ENCODER_ERROR = 0.0005
"""Radians, afresh in each pose: about 0.4 mm at the hand."""


def placement(seed: int) -> list[str]:
    """0.6 to 1 m from the pile, 40 to 85 degrees up, and on any side but the robot's own."""
    rng = np.random.default_rng(seed)
    target = np.append(rng.uniform((0.45, -0.05), (0.55, 0.05)), 0)
    side, rise = np.radians(rng.uniform((-120, 40), (120, 85)))
    way = np.array([np.cos(side) * np.cos(rise), np.sin(side) * np.cos(rise), np.sin(rise)])
    position = target + rng.uniform(0.6, 1) * way
    box = {"low": (position - 0.06).tolist(), "high": (position + 0.06).tolist()}
    return [
        *(f"sim.camera_position={position.tolist()}", f"sim.camera_target={target.tolist()}"),
        *(f"robot.keep_out=[{box}]", f"seed={seed}", f"sim.household_seed={seed}"),
    ]


def trial(tag: bool, depth_error: float, seed: int) -> dict[str, float] | str:
    """Depth is too long by the share `depth_error` with even seeds, and too short with odd."""
    real = load_config(LAB[0], [*LAB[1], *(f"collector.{each}" for each in placement(seed))])
    settings = real.collector.model_copy(update={"arm": None, "camera": None})
    if tag:
        place = f"collector.calibration.tag={{centre: [0.5, 0.2], yaw: {seed % 6}}}"
        settings = settings.model_copy(
            update={"calibration": load_config(None, [place]).collector.calibration}
        )
    rng, joints, errors = np.random.default_rng(seed), SimArm.joints, {}

    def misread(arm: SimArm) -> np.ndarray:
        pose = (true := joints(arm)).round(2).tobytes()
        return true + errors.setdefault(pose, rng.normal(0, ENCODER_ERROR, 7))

    gain, capture = 1 + depth_error * (-1) ** seed, SimCamera.capture

    def misjudged(camera: SimCamera) -> Frame:
        frame = capture(camera)
        return replace(frame, depth=gain * frame.depth)

    try:
        with patch.object(SimArm, "joints", misread), patch.object(SimCamera, "capture", misjudged):
            record = calibrate(settings, tag)
    except JostleError as error:
        return str(error)
    left = abs(gain * (record.depth_correction or 1) - 1)
    return record.figures | {"depth_error_left_percent": 100 * left}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--placements", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--tag", action="store_true")
    parser.add_argument("--depth-error", type=float, default=0, help="of scale, such as 0.02")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.placements)
    results = in_parallel(partial(trial, options.tag, options.depth_error), seeds)
    for seed, result in zip(seeds, results, strict=True):
        if isinstance(result, str):
            print(f"{seed} was refused: {result}")
    done = [result for result in results if not isinstance(result, str)]
    print(f"{len(done)} of {len(results)} calibrated")
    for key in done[0]:
        values = [result[key] for result in done]
        print(f"{key}: median {np.median(values):.3f}, {min(values):.3f} to {max(values):.3f}")


if __name__ == "__main__":
    main()
