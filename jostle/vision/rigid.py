"""Did two pieces move as one rigid body between two frames?"""

from enum import Enum, auto

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import apply, transform

_MOVED_POINTS = 120
_FIT_M = 0.004
"""Surfaces this close are the same surface, to a stereo camera at arm's length."""
_MISFIT_M = 0.006
_TRAVEL_M = 0.008


class Motion(Enum):
    TOGETHER = auto()
    APART = auto()
    UNKNOWN = auto()
    """They stayed still, or turned so far that other sides show."""


def relative_motion(before: tuple[Array, Array], after: tuple[Array, Array]) -> Motion:
    """From the (N, 3) points of the two pieces in each frame."""
    # The frame that shows less is fitted into the one that shows more.
    if sum(map(len, before)) > sum(map(len, after)):
        before, after = after, before
    pieces = [points[:: max(len(points) // _MOVED_POINTS, 1)] for points in before]
    whole = KDTree(np.concatenate(after))
    if max(_misfit(piece, whole) for piece in pieces) < 0.75 * _FIT_M:
        return Motion.UNKNOWN

    trees = [KDTree(points) for points in after]
    start, end = (np.array([each.mean(axis=0) for each in side]) for side in (pieces, after))
    turn = Rotation.align_vectors(end[1] - end[0] + 1e-9, start[1] - start[0] + 1e-9)[0]
    guess = transform(turn.as_matrix(), end.mean(axis=0) - turn.apply(start.mean(axis=0)))
    fits = [_fit(pieces, trees, T) for T in (guess, np.eye(4))]
    misfits = [max(_misfit(apply(T, piece), whole) for piece in pieces) for T in fits]
    joint = fits[int(np.argmin(misfits))]
    if min(misfits) < _FIT_M:
        travel = min(np.linalg.norm(apply(joint, p) - p, axis=1).mean() for p in pieces)
        return Motion.TOGETHER if travel > _TRAVEL_M else Motion.UNKNOWN
    if min(misfits) < _MISFIT_M:
        return Motion.UNKNOWN

    # No one motion fits. That parts them if one piece stayed, or if each fits by itself.
    alone = []
    for piece, tree, shift in zip(pieces, trees, end - start, strict=True):
        if _misfit(piece, tree) < 0.75 * _FIT_M:
            return Motion.APART
        starts = (transform(np.eye(3), shift), joint)
        alone.append(min(_misfit(apply(_fit([piece], [tree], T), piece), tree) for T in starts))
    return Motion.APART if max(alone) < _FIT_M else Motion.UNKNOWN


def _misfit(points: Array, surface: KDTree) -> float:
    """The distance within which most points lie; the rest may be hidden in the other frame."""
    return float(np.quantile(surface.query(points)[0], 0.75))


def _fit(pieces: list[Array], surfaces: list[KDTree], T: Array) -> Array:
    """Iterative closest points from `T`: one transform that lays each piece on its surface."""
    source = np.concatenate(pieces)
    for _ in range(12):
        found = [tree.query(apply(T, piece)) for piece, tree in zip(pieces, surfaces, strict=True)]
        target = np.concatenate([t.data[hit] for t, (_, hit) in zip(surfaces, found, strict=True)])
        gaps = np.concatenate([gap for gap, _ in found])
        weights = 1 / (1 + (gaps / (2 * np.median(gaps) + _FIT_M)) ** 2)
        here, there = (np.average(each, axis=0, weights=weights) for each in (source, target))
        left, _, right = np.linalg.svd((target - there).T * weights @ (source - here))
        rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        T = transform(rotation, there - rotation @ here)
    return T
