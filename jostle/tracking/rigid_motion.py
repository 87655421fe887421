"""Rigid registration of point sets: coloured ICP, the Kabsch algorithm and RANSAC."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Array, Mask
from jostle.core.transforms import apply, transform
from jostle.tracking.parameters import PARAMETERS

_OPPONENT = np.array([[1, 4, 2], [1, -4, 2], [1, 0, -4]]) / 4
"""This takes RGB to a dimmed brightness, red against green, and yellow against blue."""


@dataclass(frozen=True, eq=False)
class Cloud:
    points: Array
    colors: Array
    measured: Mask
    """These points have a depth reading. The others' depth is a guess."""

    def __getitem__(self, which: Array | slice | tuple[slice, int]) -> Cloud:
        return Cloud(self.points[which], self.colors[which], self.measured[which])

    def exposed(self, gain: Array) -> Cloud:
        return replace(self, colors=gain * self.colors)

    def flat(self) -> Cloud:
        return Cloud(self.points.reshape(-1, 3), self.colors.reshape(-1, 3), self.measured.ravel())

    def in_frame(self, T_new_old: Array) -> Cloud:
        return replace(self, points=apply(T_new_old.astype(np.float32), self.points))

    @property
    def shades(self) -> Array:
        return PARAMETERS.icp_color_m_per_level * self.colors @ _OPPONENT


class ColoredICP:
    """Coloured ICP matches points by position and colour, from many starts at once.

    Its clouds are in a frame whose z is up.
    """

    def __init__(self, target: Cloud, cost: Callable[[Array, Cloud], Array]) -> None:
        """`cost` gives the (K, N) costs of a cloud whose points went to (K, N, 3)."""
        self._target, self._cost = target.points, cost
        self._tree = KDTree(np.hstack([target.points, target.shades]), balanced_tree=False)

    def best_motion(self, piece: Cloud, near: Array, far: Array) -> tuple[Array, float]:
        """Find the best 4x4 motion, and its mean cost. The piece's points must be in random order.

        Until one fits well, it tries slides from the (K, 4, 4) starts `near`, slides from the
        starts `far`, and then motions that tilt.
        """
        few, some = piece[: PARAMETERS.icp_points], piece[: 3 * PARAMETERS.icp_points]
        motions, ratings = np.zeros((0, 4, 4)), np.ones(0)
        for starts in (near, far, None):
            if starts is None:
                tilted = np.concatenate([motions[[ratings.argmin()]], near[near[:, 2, 2] < 1]])
                found = self._refine(some, tilted, 2, planar=False)
            elif len(starts):
                found = self._refine(few, starts, 1, planar=True)
                found = found[np.argsort(self._rated(few, found))[:2]]
                found = self._refine(some, found, 1, planar=True)
            else:
                continue
            rated = self._rated(some, found) + PARAMETERS.min_gain_cost * (starts is None)
            motions, ratings = np.concatenate([motions, found]), np.append(ratings, rated)
            if ratings.min() < PARAMETERS.good_fit_cost:
                break
        best = motions[[ratings.argmin()]]
        return best[0], float(self._cost(moved(best, some.points), some).mean())

    def _rated(self, piece: Cloud, motions: Array) -> Array:
        points = moved(motions, piece.points)
        travel = np.linalg.norm(points - piece.points, axis=-1)
        return (self._cost(points, piece) + PARAMETERS.travel_cost_per_m * travel).mean(axis=1)

    def _refine(self, piece: Cloud, motions: Array, effort: int, planar: bool) -> Array:
        reach, queries = PARAMETERS.icp_reach_m, np.empty((len(motions), len(piece.points), 6))
        queries[..., 3:] = piece.shades
        for _ in range(effort * PARAMETERS.icp_rounds):
            queries[..., :3] = moved(motions, piece.points)
            gaps, hits = self._tree.query(queries, eps=1, distance_upper_bound=reach)
            found, gaps = gaps < reach, np.minimum(gaps, reach)
            scale = gaps.mean(axis=1, keepdims=True) + PARAMETERS.min_depth_tolerance_m
            weights = found / (1 + (gaps / scale) ** 2)
            motions = kabsch(piece.points, self._target[hits * found], weights, planar)
        return motions


def moved(motions: Array, points: Array) -> Array:
    """Give (N, 3) points after each of (K, 4, 4) motions, as (K, N, 3)."""
    motions = motions.astype(np.float32)
    return points @ motions[:, :3, :3].mT + motions[:, None, :3, 3]


def kabsch(source: Array, target: Array, weights: Array, planar: bool) -> Array:
    """Fit the (K, 4, 4) rigid motions that best lay (N, 3) points on (K, N, 3), by (K, N) weights.

    A `planar` one slides and turns on the table.
    """
    weights = weights + np.finfo(np.float32).eps
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    here, there = (weights @ source)[:, 0], (weights @ target)[:, 0]
    spread = (weights * target.mT) @ source - there[..., None] * here[:, None]
    if planar:
        yaws = np.arctan2(spread[:, 1, 0] - spread[:, 0, 1], spread[:, 0, 0] + spread[:, 1, 1])
        return slides(here, there, yaws)
    left, _, right = np.linalg.svd(spread)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return _motions(left @ right, here, there)


def slides(here: Array, there: Array, yaws: Array) -> Array:
    """Make (K, 4, 4) motions that turn by a yaw about `here`, and slide on the table to `there`."""
    turns = np.zeros((len(yaws), 3, 3))
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(yaws)
    turns[:, 1, 0], turns[:, 0, 1], turns[:, 2, 2] = np.sin(yaws), -np.sin(yaws), 1
    return _motions(turns, here * (1, 1, 0), there * (1, 1, 0))


def _motions(rotations: Array, here: Array, there: Array) -> Array:
    return transform(rotations, there - (rotations @ here[..., None])[..., 0])


def ransac_motion(source: Array, target: Array, planar: bool) -> Array:
    """Find the 4x4 motion that most of the (N, 3) pairs agree on."""
    trials = np.zeros((PARAMETERS.ransac_trials, len(source)))
    picks = np.random.default_rng(0).integers(len(source), size=(len(trials), 3))
    np.put_along_axis(trials, picks, 1, axis=1)
    gaps = moved(kabsch(source, target[None], trials, planar), source) - target
    inliers = np.einsum("knc,knc->kn", gaps, gaps) < PARAMETERS.ransac_inlier_m**2
    return kabsch(source, target[None], inliers[[inliers.sum(axis=1).argmax()]], planar)[0]
