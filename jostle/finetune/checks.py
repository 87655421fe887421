"""Score a network on the fixed synthetic scenes that nothing is trained on."""

from functools import cache

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.frame import Frame
from jostle.core.progress import silent
from jostle.core.segmenter import Segmenter
from jostle.finetune.synthetic import Purpose, synthetic_clips
from jostle.models.xmem.config import MemorySettings
from jostle.models.xmem.network import XMem
from jostle.models.xmem.propagator import XMemPropagator
from jostle.sim.noise import SensorNoise
from jostle.vision.measures import Scores, mean_scores, score

_SCENES = 12


@cache
def _check_frames() -> list[tuple[Frame, LabelImage]]:
    rng = np.random.default_rng(0)
    return [
        (SensorNoise.random(rng).apply(clip.frames[0], rng), clip.ids[0].astype(np.uint16))
        for clip in synthetic_clips(_SCENES, 0, Purpose.CHECK, silent)
    ]


def synthetic_scores(segmenter: Segmenter) -> Scores:
    return mean_scores(
        score(segmenter.segment(frame).labels, ids) for frame, ids in _check_frames()
    )


def propagation_scores(network: XMem) -> Scores:
    """Of the later frames of synthetic episodes, given the true masks of the first."""
    rng = np.random.default_rng(0)
    propagator = XMemPropagator(network, MemorySettings(every=1))
    scores = []
    for clip in synthetic_clips(_SCENES, 0, Purpose.CHECK, silent, episodes=True):
        noise = SensorNoise.random(rng)
        frames = [noise.apply(frame, rng) for frame in clip.frames]
        masks = clip.ids[0] == np.unique(clip.ids[0])[1:, None, None]
        _, *later = propagator.propagate(frames, masks, clip.T_table_camera)
        for carried, ids in zip(later, clip.ids[1:], strict=True):
            labels = (carried.argmax(axis=0) + 1) * (carried.sum(axis=0) > 0.5)
            scores.append(score(labels, ids))
    return mean_scores(scores)
