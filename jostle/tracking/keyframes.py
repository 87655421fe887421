"""Key frames, each with the motion that every superpixel made since the last."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from jostle.core.arrays import Array
from jostle.models.judges.layers import SetJudge
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.sighting import Sighting
from jostle.tracking.steps import Hypotheses, Step


@dataclass(frozen=True, eq=False)
class Passage:
    """This is how one frame's superpixels reach the frame before it, or the one after."""

    camera: Array
    """This 4x4 motion takes what stays from one camera's frame to the other's."""
    motions: Array
    """The superpixels have these (P, 3, 4) motions."""
    reliability: Array
    """Each superpixel's motion keeps it on its object with this probability."""
    exactness: Array
    """Each superpixel's motion is its true one with this probability."""
    costs: Array
    """The rigid motions have these (P, R) costs. The first is to stay."""

    @classmethod
    def judged(cls, hypotheses: Hypotheses, sighting: Sighting, judge: SetJudge) -> Self:
        nodes, known, (count, kinds, _) = (
            hypotheses.nodes,
            hypotheses.motions,
            hypotheses.ends.shape,
        )
        flat = hypotheses.features.reshape(count * kinds, hypotheses.features.shape[2])
        rated = judge.probabilities(flat, np.arange(count).repeat(kinds))
        rated = rated.reshape(count, kinds, 2)
        best = rated.prod(axis=2).argmax(axis=1)
        flowed = best == len(known)
        rigid, chances = (
            np.zeros(len(sighting.areas), int),
            np.ones((2, len(sighting.areas)), np.float32),
        )
        rigid[nodes], chances[:, nodes] = best * ~flowed, rated[np.arange(count), best].T
        motions = known[:, :3].astype(np.float32)[rigid]
        motions[nodes[flowed], :, 3] += (hypotheses.ends[:, -1] - hypotheses.ends[:, 0])[flowed]
        costs = np.full((len(rigid), len(known)), PARAMETERS.changed_cost, np.float32)
        costs[:, 0], costs[nodes] = 0, hypotheses.costs
        return cls(known[0], motions, chances[1], chances[0], costs)


@dataclass(frozen=True, eq=False)
class Crossing:
    """A crossing is a step after the judge has chosen among its hypotheses."""

    forward: Passage
    backward: Passage
    gain: Array
    propagated: Array


@dataclass(frozen=True, eq=False)
class KeyFrame:
    sighting: Sighting
    crossing: Crossing | None = None
    """This leads here from the last key frame."""
    T_first_camera: Array = field(default_factory=lambda: np.eye(4))
    gain: Array = field(default_factory=lambda: np.ones(3))
    """The exposure is this many times the first key frame's."""

    def then(self, sighting: Sighting, step: Step, judge: SetJudge) -> KeyFrame:
        """Make the next key frame."""
        forward = Passage.judged(step.forward, self.sighting, judge)
        backward = Passage.judged(step.backward, sighting, judge)
        crossing = Crossing(forward, backward, step.gain, step.propagated)
        pose = self.T_first_camera @ backward.camera
        return KeyFrame(sighting, crossing, pose, self.gain * step.gain)


def windows(frames: Iterable[KeyFrame]) -> Iterator[tuple[list[KeyFrame], int]]:
    """Yield, for each key frame, those within reach of it and its place among them."""
    reach = max(PARAMETERS.offsets)
    held: deque[KeyFrame] = deque(maxlen=2 * reach + 1)
    for frame in frames:
        held.append(frame)
        if len(held) > reach:
            yield list(held), len(held) - 1 - reach
    for place in range(max(len(held) - reach, 0), len(held)):
        first = max(place - reach, 0)
        yield list(held)[first:], place - first
