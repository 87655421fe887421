"""Score a network on frames that nothing is trained on: fixed synthetic ones, or the user's."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from jostle.core.errors import InputError
from jostle.core.frame import LabeledFrame
from jostle.core.segmenter import Segmenter
from jostle.core.sequences import LazySequence
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.finetune.data.synthetic import Kind, Purpose, SyntheticScenes
from jostle.models.xmem.config import MemorySettings
from jostle.models.xmem.network import XMem
from jostle.models.xmem.propagator import XMemPropagator
from jostle.sim.noise import SensorNoise
from jostle.vision.metrics import Scores, mean_scores, score
from jostle.vision.table import with_table

_SCENES = 18


@cache
def _synthetic_frames(kind: Kind, scenes: int) -> list[LabeledFrame]:
    rng, frames = np.random.default_rng(0), []
    for index in range(scenes):
        for clip in SyntheticScenes(0, Purpose.CHECK, kind).clips(index):
            (view,) = clip.views
            noisy = (
                SensorNoise.random(rng).apply(view.frame, rng) if clip.noise_free else view.frame
            )
            frames.append(LabeledFrame.sure(with_table(noisy), view.ids.astype(np.uint16)))
    return frames


def score_on(segmenter: Segmenter, frames: Sequence[LabeledFrame]) -> Scores:
    return mean_scores(score(segmenter.segment(each.frame).labels, each.ids) for each in frames)


def synthetic_scores(segmenter: Segmenter, kind: Kind, scenes: int | None = None) -> Scores:
    return score_on(segmenter, _synthetic_frames(kind, scenes or _SCENES))


def read_own_frames(path: Path) -> Sequence[LabeledFrame]:
    """Open a frames folder that the user labelled, and refuse now any file that is bad."""
    folder = FramesFolder(path)
    frames, truth = folder.episode().frames, folder.true_ids()
    if folder.self_labeled:
        raise InputError(
            f"finetune.gate.frames: Jostle made the labels of {path} itself. "
            "Once you have corrected them, delete its unsure/ folder, and they count"
        )
    if truth is None:
        raise InputError(f"finetune.gate.frames: {path} has no images in label/")
    labeled = LazySequence(len(frames), lambda i: LabeledFrame.sure(frames[i], truth[i]))
    for _ in labeled:
        pass
    return labeled


def propagation_scores(network: XMem) -> Scores:
    """Score the later frames of synthetic episodes, given the true masks of the first."""
    propagator = XMemPropagator(network, MemorySettings(every=1))
    scores = []
    for index in range(_SCENES):
        (clip,) = SyntheticScenes(0, Purpose.CHECK, "episodes").clips(index)
        frames, first = [view.frame for view in clip.views], clip.targets[0]
        if not first.any():
            continue
        masks = first == np.unique(first[first > 0])[:, None, None]
        _, *later = propagator.propagate(frames, masks, clip.T_table_camera)
        for propagated, ids in zip(later, clip.targets[1:], strict=True):
            labels = (propagated.argmax(axis=0) + 1) * (propagated.sum(axis=0) > 0.5)
            scores.append(score(labels, ids))
    return mean_scores(scores)
