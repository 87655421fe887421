"""What the robot believes about the pile so far, and what it still doubts."""

from collections import deque
from dataclasses import dataclass
from functools import cache

import numpy as np

from jostle.core.actions import Push
from jostle.core.arrays import Array, Mask
from jostle.models.judges.network import load_judges
from jostle.robot.scene import Scene, Target
from jostle.tracking.confidence import masks_of
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.linking import Linker, Links, rating
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.regions import Regions, cut
from jostle.tracking.steps import StepMeter
from jostle.tracking.tracker import Tracker
from jostle.tracking.trajectories import trace
from jostle.vision.flow import optical_flow
from jostle.vision.points import resize_exact

_MIN_PX = 150
_UNMOVED = 0.3
"""An object that has never moved has this weight of doubt: two like boxes can stand flush."""

_starter_judges = cache(load_judges)


@dataclass(frozen=True, eq=False)
class Doubt:
    sides: tuple[int, int]
    """These two pieces may be one object or two. The same piece twice has never been moved."""
    weight: float


@dataclass(frozen=True, eq=False)
class Belief:
    pieces: list[Target]
    """The pieces are the objects, and both sides of each that may be two."""
    wholes: list[int]
    """For each piece, this gives the piece that it is a side of, or itself."""
    doubts: list[Doubt]


class Observer:
    """An observer gathers the labeller's evidence as the frames come in, and asks its judges."""

    def __init__(self) -> None:
        self._judges, self._linker = _starter_judges(), Linker()
        self._tracker = Tracker(StepMeter(optical_flow), self._judges.motion)
        self._frames: deque[KeyFrame] = deque(maxlen=max(PARAMETERS.offsets) + 1)
        self._regions: deque[Regions] = deque(maxlen=self._frames.maxlen)
        self._features: list[Array] = []
        self._links: list[Links] = []

    def see(self, scene: Scene, push: Push | None) -> Belief:
        """Return the belief after a new scene. `push` is the one made since the last scene."""
        judges, frames = self._judges, self._frames
        frames.append(self._tracker.add(scene.frame, scene.detections, push))
        self._regions.append(regions := cut(frames, len(frames) - 1, judges))
        for place in range(len(frames) - 1):  # Linking needs their trajectories up to this frame.
            self._regions[place].landings.update(trace(list(frames)[place:], 0))
        self._features.append(regions.features()[1:])
        self._links.append(self._linker.link(frames[-1], regions, rating(judges.link)))
        masks = masks_of(self._features, self._links)
        rated = judges.mask.probabilities(masks.features, masks.tracklets)
        return _belief(regions, rated[masks.frames == len(self._links) - 1], scene)


def _belief(regions: Regions, rated: Array, scene: Scene) -> Belief:
    """`rated` has the mask judge's three probabilities for each region."""
    own, belief, piece_of = regions.sighting, Belief([], [], []), dict[int, int]()

    def add(chosen: Mask, whole: int | None = None) -> int | None:
        if own.areas[chosen].sum() < _MIN_PX:
            return None
        target = scene.target(resize_exact(chosen[own.image], scene.detections.shape))
        if target is None:
            return None
        belief.wholes.append(len(belief.pieces) if whole is None else whole)
        belief.pieces.append(target)
        return len(belief.pieces) - 1

    for region, (_, whole, _) in enumerate(rated, start=1):
        if whole > 0.5 and (piece := add(regions.labels == region)) is not None:
            piece_of[region] = piece
    left = [(each.travel > 1) | (each.reliability < 0.5) for each in regions.landings.values()]
    unmoved = regions.mean(np.logical_or.reduce(left)) < 0.5
    for region, piece in piece_of.items():
        if unmoved[region]:
            belief.doubts.append(Doubt((piece, piece), _UNMOVED))
        if (right := float(rated[region - 1, 2])) >= PARAMETERS.trusted_probability:
            continue
        inside = regions.labels == region
        core = regions.parts == np.bincount(regions.parts, own.areas * inside).argmax()
        rival = max(piece_of, key=lambda other: regions.rivals[region, other])
        sides = piece, piece_of[rival] if regions.rivals[region, rival] else piece
        if (rest := add(inside & ~core, piece)) is not None:
            sides = rest, add(core, piece) or piece
        belief.doubts.append(Doubt(sides, 1 - right))
    return belief
