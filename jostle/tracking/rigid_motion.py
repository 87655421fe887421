"""Rigid registration of point sets: coloured ICP, the Kabsch algorithm and RANSAC."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.tracking.view import Surface, View

_METRES_A_LEVEL = 0.00015
"""Two points count as this much farther apart for each level of difference in colour."""
_COST_A_METRE = 0.6
"""Of two motions that fit alike, the shorter is the likelier."""
_TILT_COST = 0.04
"""A motion that tilts costs this much more, since most things slide."""


class ColoredICP:
    """Coloured ICP matches points by position and colour, from many starts at once."""

    def __init__(self, target: Surface, view: View) -> None:
        self._target, self._view = target, view
        self._tree = KDTree(_features(target.points, target.colors))

    def best_motion(self, piece: Surface, starts: Array) -> tuple[Array, float]:
        """Find the best 4x4 motion near any of the (K, 4, 4) starts, and its mean cost."""
        some = piece.thinned(250)
        tilted = starts[starts[:, 2, 2] < 1]
        motions = self._refine(some[:50], starts, 4, planar=True)
        motions = motions[np.argsort(self._costs(some, motions))[:3]]
        slides = self._refine(some[:120], motions, 8, planar=True)
        costs = self._costs(some, slides)
        motions = slides[[costs.argmin()]]
        if costs.min() > 0.15:
            free = self._refine(some[:120], np.concatenate([slides, tilted]), 10, planar=False)
            motions = np.concatenate([motions, free])
        best = int(np.argmin(self._costs(some, motions) + _TILT_COST * (motions[:, 2, 2] < 1)))
        motion = self._refine(some, motions[[best]], 6, planar=best == 0)
        return motion[0], float(self._view.test(moved(motion, some), some.colors)[0].mean())

    def _costs(self, piece: Surface, motions: Array) -> Array:
        points = moved(motions, piece)
        travel = np.linalg.norm(points - piece.points, axis=-1).mean(axis=1)
        return self._view.test(points, piece.colors)[0].mean(axis=1) + _COST_A_METRE * travel

    def _refine(self, piece: Surface, motions: Array, rounds: int, planar: bool) -> Array:
        for _ in range(rounds):
            features = _features(moved(motions, piece), piece.colors)
            gaps, hits = self._tree.query(features, eps=0.5, distance_upper_bound=0.04)
            found = np.isfinite(gaps)
            gaps = np.minimum(gaps, 0.04)
            scale = 1.5 * np.median(gaps, axis=1, keepdims=True) + 0.002
            weights = found / (1 + (gaps / scale) ** 2) + 1e-9
            partners = self._target.points[hits * found]
            motions = kabsch(piece.points, partners, weights, planar)
        return motions


def moved(motions: Array, surface: Surface) -> Array:
    """Give the surface's points after each of (K, 4, 4) motions, as (K, N, 3)."""
    motions = motions.astype(np.float32)
    return surface.points @ motions[:, :3, :3].transpose(0, 2, 1) + motions[:, None, :3, 3]


def kabsch(source: Array, target: Array, weights: Array, planar: bool) -> Array:
    """Fit the (K, 4, 4) rigid motions that best lay (N, 3) points on (K, N, 3), by (K, N) weights.

    A `planar` one slides and turns on the table.
    """
    weights = (weights / weights.sum(axis=1, keepdims=True))[..., None]
    here, there = (weights * source).sum(axis=1), (weights * target).sum(axis=1)
    spread = (weights * (target - there[:, None])).transpose(0, 2, 1) @ (source - here[:, None])
    if planar:
        yaws = np.arctan2(spread[:, 1, 0] - spread[:, 0, 1], spread[:, 0, 0] + spread[:, 1, 1])
        return slides(here, there, yaws)
    left, _, right = np.linalg.svd(spread)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return _motions(left @ right, here, there)


def slides(here: Array, there: Array, yaws: Array) -> Array:
    """Make (K, 4, 4) motions that turn by a yaw about `here`, and slide on the table to `there`."""
    turns = Rotation.from_rotvec(np.outer(yaws, (0, 0, 1))).as_matrix()
    turns[:, 2, 2] = 1
    return _motions(turns, here * (1, 1, 0), there * (1, 1, 0))


def _motions(rotations: Array, here: Array, there: Array) -> Array:
    return transform(rotations, there - (rotations @ here[..., None])[..., 0])


def ransac_motion(source: Array, target: Array, planar: bool) -> Array:
    """Find the 4x4 motion that most of the (N, 3) pairs agree on."""
    trials = np.zeros((40, len(source)))
    picks = np.random.default_rng(0).integers(len(source), size=(len(trials), 3))
    np.put_along_axis(trials, picks, 1, axis=1)
    for _ in range(2):
        motions = kabsch(source, target[None], trials + 1e-9, planar)
        laid = source @ motions[:, :3, :3].transpose(0, 2, 1) + motions[:, None, :3, 3]
        trials = (np.linalg.norm(laid - target, axis=-1) < 0.006).astype(float)
    return kabsch(source, target[None], trials[[trials.sum(axis=1).argmax()]] + 1e-9, planar)[0]


def _features(points: Array, colors: Array) -> Array:
    red, green, blue = colors.T
    shades = np.column_stack([0.25 * (red + green + blue), red - green, (red + green) / 2 - blue])
    return np.concatenate([points, np.broadcast_to(_METRES_A_LEVEL * shades, points.shape)], -1)
