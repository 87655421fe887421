"""The paper's tracklets: detections linked along the optical flow, and each chain's seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from jostle.core.actions import Action, Push
from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.vision.flow import Flow
from jostle.vision.points import camera_points

_MISSING_NEIGHBOUR = 0.5
_SURE_PUSH = 0.7


@dataclass(frozen=True, eq=False)
class Link:
    """Between one frame's masks (rows) and the next one's (columns), by id."""

    forward: Array
    """The IoU of the earlier mask, moved along the flow, with the later."""
    backward: Array
    """The IoU of the later mask, moved back, with the earlier."""


@dataclass(frozen=True)
class Tracklet:
    first: int
    """The frame of its first member."""
    ids: tuple[int, ...]
    """Its detection in each frame from there on."""
    scores: tuple[float, ...]

    @property
    def seed(self) -> tuple[int, int]:
        """The frame and id of its best member."""
        best = int(np.argmax(self.scores))
        return self.first + best, self.ids[best]


def link_frames(
    frames: Sequence[Frame], detections: Sequence[LabelImage], flow: Flow
) -> list[Link]:
    return [
        Link(
            moved_ious(earlier, flow(before.color, after.color), later),
            moved_ious(later, flow(after.color, before.color), earlier).T,
        )
        for (before, earlier), (after, later) in pairwise(zip(frames, detections, strict=True))
    ]


def find_tracklets(
    links: Sequence[Link], pushed: dict[int, int], min_score: float
) -> list[Tracklet]:
    """Greedy chains of two or more masks, from the last frame backwards, best chain first.

    `pushed` gives the id of the mask that was pushed after each frame, where known.
    """
    chains: list[tuple[int, list[int]]] = []
    open_at: dict[int, list[int]] = {}
    for frame in reversed(range(len(links))):
        scores = (links[frame].forward + links[frame].backward) / 2
        extended = {}
        while scores.max() > min_score:
            earlier, later = map(int, np.unravel_index(scores.argmax(), scores.shape))
            scores[earlier] = scores[:, later] = 0
            extended[earlier] = [earlier, *open_at.pop(later, [later])]
        chains += [(frame + 1, ids) for ids in open_at.values()]
        open_at = extended
    chains += [(0, ids) for ids in open_at.values()]
    tracklets = [_scored(first, ids, links, pushed) for first, ids in chains]
    return sorted(tracklets, key=lambda tracklet: -sum(tracklet.scores))


def _scored(first: int, ids: list[int], links: Sequence[Link], pushed: dict[int, int]) -> Tracklet:
    """A mask that holds together both ways, above all while being pushed, is likely one object."""
    steps = [(links[first + index], pair) for index, pair in enumerate(pairwise(ids))]
    to_next = [*(link.forward[pair] for link, pair in steps), _MISSING_NEIGHBOUR]
    to_previous = [_MISSING_NEIGHBOUR, *(link.backward[pair] for link, pair in steps)]
    scores = [
        float(score + (score > _SURE_PUSH and pushed.get(first + index) == ids[index]))
        for index, score in enumerate(np.minimum(to_next, to_previous))
    ]
    return Tracklet(first, tuple(ids), tuple(scores))


def pushed_masks(
    frames: Sequence[Frame], detections: Sequence[LabelImage], actions: Sequence[Action]
) -> dict[int, int]:
    """For each frame before a push, the mask that the fingers met first, if the pose is known."""
    pushed = {}
    for push in (action for action in actions if isinstance(action, Push) and action.completed):
        frame, labels = frames[push.before], detections[push.before]
        stroke = np.subtract(push.end, push.start)[:2]
        length = np.linalg.norm(stroke)
        if frame.calibration.T_world_camera is None or length == 0:
            continue
        seen = (labels > 0) & (frame.depth > 0)
        offsets = apply(frame.calibration.T_world_camera, camera_points(frame)[seen]) - push.start
        along, aside = (offsets[:, :2] @ np.array([stroke, (-stroke[1], stroke[0])]).T / length).T
        met = (np.abs(aside) < 0.015) & (along > 0) & (along < length + 0.015)
        if met.sum() >= 10:
            first = labels[seen][met][np.argsort(along[met])[:30]]
            pushed[push.before] = int(np.bincount(first).argmax())
    return pushed


def moved_ious(source: LabelImage, flow: Array, target: LabelImage) -> Array:
    """`[a, b]`: the IoU of mask a, moved along the flow, with mask b. Background is left out."""
    rows, columns = np.nonzero(source)
    to_rows = np.rint(rows + flow[rows, columns, 1]).astype(int).clip(0, source.shape[0] - 1)
    to_columns = np.rint(columns + flow[rows, columns, 0]).astype(int).clip(0, source.shape[1] - 1)
    # Pixels of one mask that land on one spot count once.
    landed = np.unique(
        source[rows, columns].astype(np.int64) * source.size
        + to_rows * source.shape[1]
        + to_columns
    )
    ids, spots = np.divmod(landed, source.size)
    shared = np.zeros((int(source.max()) + 1, int(target.max()) + 1))
    np.add.at(shared, (ids, target.ravel()[spots]), 1)
    union = shared.sum(axis=1, keepdims=True) + np.bincount(target.ravel()) - shared
    result = shared / np.maximum(union, 1)
    result[0] = result[:, 0] = 0
    return result
