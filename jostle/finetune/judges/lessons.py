"""Measure a simulated episode as the labeller would, and say what each judge should answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array
from jostle.finetune.judges.episodes import DetectedEpisode
from jostle.finetune.judges.mistakes import with_mistakes
from jostle.models.judges.layers import SetJudge
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.sighting import Sighting
from jostle.tracking.steps import Hypotheses, Step, StepMeter
from jostle.tracking.view import View, locate, support
from jostle.vision.masks import overlaps


class Examples(NamedTuple):
    """These are what a `SetJudge` takes, and what it should give."""

    features: Array
    groups: Array
    answers: Array


@dataclass(frozen=True, eq=False)
class Lesson:
    sightings: list[Sighting]
    steps: list[Step]
    truths: list[Array]
    """In each frame, `[p, i]` counts the pixels of superpixel `p` that show object `i`."""
    motion_answers: list[Array]
    """These are the (N, K, 2) right answers for each of `hypotheses`."""

    @classmethod
    def of(cls, episode: DetectedEpisode, meter: StepMeter, rng: Generator) -> Self:
        episode = with_mistakes(episode, rng)
        truth, detections = episode.truth, episode.detections
        still = np.allclose(truth.poses[:, 0], truth.poses[0, 0])
        tables = (
            [support(truth.frames[0])] * len(detections) if still else map(support, truth.frames)
        )
        views = list(map(View.of, truth.frames, tables, detections, strict=True))
        sightings = list(map(Sighting.of, views))
        seen = zip(views, sightings, strict=True)
        steps = [meter.measure(before, after, None) for before, after in pairwise(seen)]
        answers = []
        for t, step in enumerate(steps):
            for hypotheses, here, there in ((step.forward, t, t + 1), (step.backward, t + 1, t)):
                motions = truth.poses[there] @ np.linalg.inv(truth.poses[here])
                ids = truth.ids[here], truth.ids[there]
                answers.append(_motion_answers(hypotheses, sightings[here], motions, *ids))
        counts = [overlaps(each.image, ids) for each, ids in zip(sightings, truth.ids, strict=True)]
        return cls(sightings, steps, [each.astype(np.float32) for each in counts], answers)

    def motion_examples(self, rng: Generator) -> Iterator[Examples]:
        """Yield some superpixels of each step. Neighbours teach much the same."""
        hypotheses = [side for step in self.steps for side in (step.forward, step.backward)]
        for each, answers in zip(hypotheses, self.motion_answers, strict=True):
            some, (_, kinds, inputs) = rng.permutation(len(answers))[:50], each.features.shape
            groups = np.arange(len(some)).repeat(kinds)
            yield Examples(
                each.features[some].reshape(-1, inputs), groups, answers[some].reshape(-1, 2)
            )

    def key_frames(self, judge: SetJudge) -> list[KeyFrame]:
        frames = [KeyFrame(self.sightings[0])]
        for sighting, step in zip(self.sightings[1:], self.steps, strict=True):
            frames.append(frames[-1].then(sighting, step, judge))
        return frames


def _motion_answers(
    hypotheses: Hypotheses, sighting: Sighting, motions: Array, here: Array, there: Array
) -> Array:
    objects, starts = here.take(sighting.seeds[hypotheses.nodes]), sighting.points[hypotheses.nodes]
    ends = np.einsum("nij,nj->ni", motions[objects, :3, :3], starts) + motions[objects, :3, 3]
    exact = np.linalg.norm(hypotheses.ends - ends[:, None], axis=-1) < PARAMETERS.length_unit_m
    pixels = locate(hypotheses.ends, sighting.camera, there.shape)
    kept = (pixels >= 0) & (there.take(pixels) == objects[:, None])
    return np.stack([exact, exact | kept], axis=-1)
