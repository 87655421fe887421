"""What the robot believes about the pile so far, and what it still doubts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from jostle.core.actions import Push
from jostle.core.arrays import Array
from jostle.robot.scene import Scene, Target
from jostle.tracking.clustering import Grouping
from jostle.tracking.doubts import questions
from jostle.tracking.foreground import occupied
from jostle.tracking.history import History, stroke_of
from jostle.tracking.stabilization import Steadier, working_frame
from jostle.tracking.view import View
from jostle.vision.flow import optical_flow
from jostle.vision.points import resize_exact

_SETTLED_AS_ONE, _SETTLED_AS_TWO = 0.5, 1.5
"""These margins in log odds settle a doubt. The labeller's view differs, so 0 is too close."""
_MIN_PX = 150
_UNMOVED = 0.3
"""An object that has never moved has this weight of doubt: two like boxes can stand flush."""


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
    """An observer gathers the labeller's evidence as the frames come in."""

    def __init__(self) -> None:
        self._steadier, self._history = Steadier(), History(optical_flow)

    def see(self, scene: Scene, push: Push | None) -> Belief:
        """Return the belief after a new scene. `push` is the one made since the last scene."""
        steadied = self._steadier.steady(working_frame(scene.frame))
        if steadied is None:
            return Belief([], [], [])
        frame, table = steadied
        detections = resize_exact(scene.detections, frame.depth.shape)
        view = View.of(frame, table, detections, occupied(frame, table, detections))
        self._history.add(view, stroke_of(push, frame, table))
        grouping = Grouping(self._history)
        grouping.merge()
        return _belief(grouping, scene)


def _belief(grouping: Grouping, scene: Scene) -> Belief:
    record = grouping.history.records[-1]
    names, groups = record.patches.names, grouping.groups[record.patches.names]
    belief, whole_of = Belief([], [], []), dict[int, int | None]()

    def add(chosen: Array, whole: int | None = None) -> int | None:
        if record.area[chosen].sum() < _MIN_PX:
            return None
        target = scene.target(resize_exact(chosen[record.patches.image], scene.detections.shape))
        if target is None:
            return None
        belief.wholes.append(len(belief.pieces) if whole is None else whole)
        belief.pieces.append(target)
        return len(belief.pieces) - 1

    staying = grouping.seen.shares()[..., 0]
    for group in np.unique(groups[1:]).tolist():
        whole_of[group] = piece = add(groups == group)
        rows = grouping.seen.rows(group)
        if piece is not None and staying[rows].max() < 0.3:
            belief.doubts.append(Doubt((piece, piece), _UNMOVED))
    for question in questions(grouping):
        a, b = map(whole_of.get, question.groups)
        settled = _SETTLED_AS_ONE if question.joined else _SETTLED_AS_TWO
        if question.margin >= settled or a is None or b is None:
            continue
        if question.joined:
            a, b = (add(np.isin(names, side), b) for side in question.sides)
        if a is not None and b is not None:
            size = min(len(belief.pieces[side].points) for side in (a, b))
            weight = expit(0.5 - question.margin) * min(0.3 + size / 1500, 1)
            belief.doubts.append(Doubt((a, b), float(weight)))
    return belief
