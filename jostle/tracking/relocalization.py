"""Find where a camera has gone by what stands on the table, when it went too far for flow."""

from dataclasses import replace

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.tracking.rigid_motion import ColoredICP, kabsch, moved, slides
from jostle.tracking.view import View
from jostle.vision.masks import dilate, erode
from jostle.vision.table import Table

_YAWS = np.radians(np.arange(-180, 180, 15))
_MIN_POINTS = 50
_CLEAR_MATCH = 0.3


def relocated(before: Frame, table: Table, after: Frame, found: Table, guess: Array) -> Array:
    """`T_old_new` from `found`'s frame, which is the later view's table, to `table`'s.

    It is `guess`, unless the objects and the table's pattern together fit another motion better.
    The pattern keeps a large object that was pushed meanwhile from passing for the camera's motion.
    """
    return _best_motion(_view(before, table), _view(after, found), guess)


def has_panned(before: Frame, after: Frame, table: Table) -> bool:
    """Whether the table's pattern has moved along with most of what stands on it.

    A turn about the vertical leaves the table's depth as it was.
    """
    was, now = ((table.heights(each) > 0.008) & (each.depth > 0) for each in (before, after))
    if np.count_nonzero(was & (np.abs(after.depth - before.depth) < 0.008) & now) > 0.6 * was.sum():
        return False
    old, new = _view(before, table), _view(after, table)
    if (staying := _pattern_match(old, new, np.eye(4))) > 1 - _CLEAR_MATCH:
        return False
    return _pattern_match(old, new, _best_motion(old, new, np.eye(4))) > staying + _CLEAR_MATCH


def _best_motion(old: View, new: View, guess: Array) -> Array:
    if min(len(old.surface), len(new.surface)) < _MIN_POINTS:
        return guess
    icp, piece = ColoredICP(old.surface.thinned(5000), old), new.surface.thinned(500)

    def aligned(start: Array, trials: Array) -> Array:
        """ICP prefers short motions, so the piece is taken to the start first."""
        near = replace(piece, points=moved(start[None], piece)[0])
        landed = moved(icp.best_motion(near, trials)[0][None], near)
        return np.asarray(kabsch(piece.points, landed, np.ones((1, len(piece))), planar=True)[0])

    def cost(T_old_new: Array) -> float:
        objects = old.test(moved(T_old_new[None], piece), piece.colors)[0].mean()
        return float(objects) - _pattern_match(old, new, T_old_new)

    there, here = (each.surface.points.mean(axis=0, keepdims=True) for each in (old, new))
    pivots = there.repeat(len(_YAWS), axis=0)
    turns = slides(pivots, pivots, _YAWS)
    best = aligned(slides(here, there, np.zeros(1))[0], turns)
    for _ in range(2):  # Along the walls of a bin it converges slowly.
        best = aligned(best, turns)
    return min(guess, aligned(guess, np.eye(4)[None]), best, key=cost)


def _view(frame: Frame, table: Table) -> View:
    points = table.points(frame)
    raised = dilate(erode(table.over(frame, points) & (points[..., 2] > 0.008), 1), 1)
    return View.of(frame, table, np.zeros(raised.shape, np.uint16), raised & (frame.depth > 0))


def _pattern_match(old: View, new: View, T_old_new: Array) -> float:
    """The correlation of the bare table's fine detail in the two. On a plain table it is 0."""
    top = new.at(np.flatnonzero(_bare(new))).thinned(4000)
    pixels, _ = old.locate(moved(T_old_new[None], top)[0])
    both = (pixels >= 0) & _bare(old).ravel()[pixels]
    ours, theirs = _detail(new)[top.pixels[both]], _detail(old)[pixels[both]]
    return float(ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) + _MIN_POINTS))


def _bare(view: View) -> Mask:
    return (np.abs(view.points[..., 2]) < 0.008) & ~dilate(view.foreground, 6)


def _detail(view: View) -> Array:
    grey = cv2.cvtColor(view.color, cv2.COLOR_RGB2GRAY)
    return (grey - cv2.GaussianBlur(grey, (0, 0), 3)).ravel()
