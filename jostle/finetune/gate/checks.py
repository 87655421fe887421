"""Score a network on frames that nothing is trained on: fixed synthetic ones, or the user's."""

from functools import cache
from pathlib import Path

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.finetune.data.synthetic import Purpose, SyntheticScenes
from jostle.models.xmem.config import MemorySettings
from jostle.models.xmem.network import XMem
from jostle.models.xmem.propagator import XMemPropagator
from jostle.sim.noise import SensorNoise
from jostle.vision.metrics import Scores, mean_scores, score

_SCENES = 18


@cache
def _check_frames(scenes: int) -> list[tuple[Frame, LabelImage]]:
    rng = np.random.default_rng(0)
    return [
        (SensorNoise.random(rng).apply(clip.frames[0], rng), clip.ids[0].astype(np.uint16))
        for index in range(scenes)
        for clip in SyntheticScenes(0, Purpose.CHECK).clips(index)
    ]


def synthetic_scores(segmenter: Segmenter, scenes: int | None = None) -> Scores:
    frames = _check_frames(scenes or _SCENES)
    return mean_scores(score(segmenter.segment(frame).labels, ids) for frame, ids in frames)


class OwnFrames:
    """A frames folder that the user labelled. It is read at once, so that a mistake shows early."""

    def __init__(self, path: Path) -> None:
        folder = FramesFolder(path)
        self._frames, truth = folder.episode().frames, folder.truth()
        if folder.self_labeled:
            raise InputError(
                f"finetune.gate.frames: Jostle made the labels of {path} itself. "
                "Once you have corrected them, delete its unsure/ folder, and they count"
            )
        if truth is None:
            raise InputError(f"finetune.gate.frames: {path} has no images in label/")
        self._truth = truth

    def scores(self, segmenter: Segmenter) -> Scores:
        pairs = zip(self._frames, self._truth, strict=True)
        return mean_scores(score(segmenter.segment(frame).labels, ids) for frame, ids in pairs)


def propagation_scores(network: XMem) -> Scores:
    """Of the later frames of synthetic episodes, given the true masks of the first."""
    rng = np.random.default_rng(0)
    propagator = XMemPropagator(network, MemorySettings(every=1))
    scores = []
    for index in range(_SCENES):
        (clip,) = SyntheticScenes(0, Purpose.CHECK, "episodes").clips(index)
        noise = SensorNoise.random(rng)
        frames = [noise.apply(frame, rng) for frame in clip.frames]
        masks = clip.ids[0] == np.unique(clip.ids[0])[1:, None, None]
        _, *later = propagator.propagate(frames, masks, clip.T_table_camera)
        for carried, ids in zip(later, clip.ids[1:], strict=True):
            labels = (carried.argmax(axis=0) + 1) * (carried.sum(axis=0) > 0.5)
            scores.append(score(labels, ids))
    return mean_scores(scores)
