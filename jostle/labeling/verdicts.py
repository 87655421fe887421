"""Give each object an id, a confidence and a reason, and say in which frames to trust it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.episode import OUTSIDE_WORKSPACE, Instance
from jostle.core.errors import InputError
from jostle.core.wording import counted
from jostle.labeling.drafts import Draft
from jostle.models.judges.layers import SetJudge
from jostle.tracking.confidence import masks_of
from jostle.tracking.parameters import PARAMETERS

_MAX_IDS = np.iinfo(np.uint16).max


class Verdicts(NamedTuple):
    """The lists have an array for each key frame, with a row for each of its regions."""

    ids: list[Array]
    """A region that is no object has the id 0."""
    unsure: list[Mask]
    instances: tuple[Instance, ...]


def judge(drafts: Sequence[Draft], copies: Array, network: SetJudge) -> Verdicts:
    """Each key frame stands for `copies` frames of the episode."""
    masks = masks_of([each.features for each in drafts], [each.links for each in drafts])
    real, whole, right = network.probabilities(masks.features, masks.tracklets).T
    moved, taken, outside, doubts, rivals, contacts = (
        np.concatenate([getattr(each, name) for each in drafts])
        for name in ("moved", "taken", "outside", "doubts", "rivals", "contacts")
    )
    kept, frames = whole > 1 / 2, copies[masks.frames]
    objects = np.unique(masks.tracklets[kept])
    if len(objects) > _MAX_IDS:
        raise InputError(f"an episode shows over {_MAX_IDS:,} objects: cut it into shorter ones")
    id_of = np.zeros(masks.tracklets.max(initial=0) + 1, np.uint16)
    id_of[objects] = np.arange(1, len(objects) + 1)
    ids = id_of[masks.tracklets] * kept
    # These two have no evidence but the segmenter's own, and training on that teaches it nothing.
    spans, stirred = (np.bincount(ids, each, len(objects) + 1) for each in (frames, moved | taken))
    fleeting, others = spans[ids] == 1, id_of[contacts]
    unparted = (others > 0) & (spans[ids] == spans[others]) & (stirred[ids] + stirred[others] == 0)
    doubted = right < PARAMETERS.trusted_probability
    unsure = np.where(
        kept, doubted | outside | fleeting | unparted, real > PARAMETERS.doubtful_probability
    )

    instances, order = [], np.argsort(ids, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(ids, minlength=1)))[1:-1]:
        moves, grasped = int(moved[rows].sum()), bool(taken[rows].any())
        if outside[rows].all():
            reason = OUTSIDE_WORKSPACE
        elif fleeting[rows].all():
            reason = "it shows in only one frame"
        elif unparted[rows].any():
            reason = f"it touches {others[rows][unparted[rows]][0]}, and neither was seen to move"
        elif count := int(frames[rows] @ doubted[rows]):
            worst = rows[right[rows].argmin()]
            reason = f"in {counted(count, 'frame')}, {_doubt(doubts[worst], id_of[rivals[worst]])}"
        else:
            reason = _evidence(moves, grasped)
        confidence = round(float(np.average(right[rows], weights=frames[rows])), 3)
        instances.append(Instance(int(ids[rows[0]]), confidence, reason, bool(moves) or grasped))
    cuts = np.cumsum([len(each.features) for each in drafts])[:-1]
    return Verdicts(np.split(ids, cuts), np.split(unsure, cuts), tuple(instances))


def _doubt(doubts: Array, rival: int) -> str:
    if doubts.max() < PARAMETERS.doubtful_probability:
        return "its outline may be wrong"
    joined = f"it may be one object with {rival}" if rival else "a part of it may be missing"
    return ("it may be no object", "it may be two objects", joined)[doubts.argmax()]


def _evidence(moves: int, grasped: bool) -> str:
    if grasped:
        return "a grasp took it away whole"
    if moves:
        return f"it moved as one in {counted(moves, 'step')}"
    return "it was not seen to move as one, but looks like one object"
