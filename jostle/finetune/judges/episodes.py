"""Simulated episodes with a starter's detections: rendered once into a folder, and read back."""

import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, Frame
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.starters import SEGMENTERS, starter_folder
from jostle.sim.procedural.cells.episodes import ShovedEpisode, shoved_episode

_FRAMES, _SHAPE = 8, (320, 416)


@dataclass(frozen=True, eq=False)
class DetectedEpisode:
    truth: ShovedEpisode
    detections: Array
    """The detections are (T, H, W) ids, which do not last from frame to frame."""


def detected_episode(seed: int, index: int, folder: Path) -> DetectedEpisode:
    """Read this episode from the folder, after rendering it if it is not there."""
    file = folder / f"{index}.npz"
    if not file.exists():
        partial = folder / f".{uuid.uuid4().hex}.npz"
        np.savez(partial, allow_pickle=False, **_rendered(seed, index))
        partial.replace(file)
    with np.load(file) as arrays:
        camera = Calibration(*arrays["pinhole"].tolist())
        images = zip(arrays["color"], camera.depth_from_units(arrays["depth"]), strict=True)
        frames = tuple(Frame(color, depth, camera) for color, depth in images)
        truth = ShovedEpisode(frames, arrays["ids"], arrays["poses"])
        return DetectedEpisode(truth, arrays["detections"])


def _rendered(seed: int, index: int) -> dict[str, Array]:
    episode = shoved_episode(np.random.default_rng((seed, index)), _FRAMES, _SHAPE)
    camera, segmenter = episode.frames[0].calibration, _starter(index % len(SEGMENTERS))
    return {
        "pinhole": np.array([camera.fx, camera.fy, camera.cx, camera.cy]),
        "color": np.array([frame.color for frame in episode.frames]),
        "depth": np.array([frame.depth_units() for frame in episode.frames]),
        "ids": episode.ids,
        "poses": episode.poses,
        "detections": np.array([segmenter.segment(frame).labels for frame in episode.frames]),
    }


@cache
def _starter(index: int) -> NetworkSegmenter:
    return NetworkSegmenter.load(starter_folder(SEGMENTERS[index]))
