"""Multi-body motion estimation: explain the change between two views as a few rigid motions."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.tracking.rigid_motion import ColoredICP, moved, ransac_motion, slides
from jostle.tracking.view import MATCH, WRONG, Surface, View
from jostle.vision.flow import Flow
from jostle.vision.masks import connected, dilate, erode
from jostle.vision.points import window_around

MAX_MOTIONS = 12
_MOST_FITS = 16
_LEAST_PIECE = 40
"""Pixels of a `View.surface`."""
_GOOD_FIT, _USABLE_FIT = 0.13, 0.4
_YAWS = np.radians([0, 30, -30, 65, -65, 110, -110, 180])
_FARTHEST_M = 0.25


@dataclass(frozen=True, eq=False)
class Step:
    motions: Array
    """(K, 4, 4) in the table's frame. The first is to stay still."""
    forward: Array
    """(K, N): what each pixel of the earlier view's surface costs under each motion."""
    backward: Array
    """The same for the later view's, moved back."""


def explain(before: View, after: View, flow: Flow | None, stroke: Array | None) -> Step:
    """`stroke` is the fingers' way through the table's frame, as (2, 3), if it is known."""
    source, target = before.surface, after.surface
    motions = [np.eye(4)]
    forward = [after.test(source.points, source.colors)[0]]
    backward = [before.test(target.points, target.colors)[0]]
    left, came = _changed(before, forward[0]), _changed(after, backward[0])
    arrivals = list(_pieces(after, came))
    if left.any() and arrivals:
        icp = ColoredICP(target[np.logical_or.reduce(arrivals)].thinned(5000), after)
        drift = _drift(before, after, left | came, flow) if flow else None
        centres = np.array([target.points[each].mean(axis=0) for each in arrivals])
        fits, rest = 0, left
        for _ in range(3):
            for chosen in _pieces(before, rest):
                if fits == _MOST_FITS or len(motions) == MAX_MOTIONS:
                    break
                known = min(costs[chosen].mean() for costs in forward[1:] or [1 + forward[0]])
                if known < _GOOD_FIT:
                    continue
                piece = source[chosen]
                starts = _starts(piece, np.array(motions), centres, stroke, drift)
                motion, cost = icp.best_motion(piece, starts)
                fits += 1
                if cost < min(_USABLE_FIT, known - 0.03, forward[0][chosen].mean() - 0.03):
                    motions.append(motion)
                    forward.append(after.test(moved(motion[None], source)[0], source.colors)[0])
                    back = moved(np.linalg.inv(motion)[None], target)[0]
                    backward.append(before.test(back, target.colors)[0])
            rest, earlier = _changed(before, np.min(forward, axis=0)), rest
            if rest.sum() > 0.9 * earlier.sum():
                break
    return Step(np.array(motions), np.array(forward), np.array(backward))


def _changed(view: View, costs: Array) -> Mask:
    """Where most points are not seen again, and some are seen not to be there."""
    shares = []
    for values in (costs > -1, costs > MATCH, costs == WRONG):
        image = np.zeros(view.depth.shape, np.float32)
        image.ravel()[view.surface.pixels] = values
        shares.append(cv2.blur(image, (5, 5)))
    seen, lost, wrong = shares
    mask = view.foreground & (lost > 0.6 * seen) & (seen > 0)
    return dilate(erode(mask, 1), 1) & dilate(wrong > 0.3 * seen + 1e-3, 8)


def _pieces(view: View, changed: Mask) -> Iterator[Array]:
    """Guesses at what moved, as masks over the surface: detections, then changed regions."""
    pixels = view.surface.pixels
    inside, detected = changed.ravel()[pixels], view.detections.ravel()[pixels]
    regions = connected(dilate(changed, 2)).ravel()[pixels]
    given: list[Array] = []
    for labels, whole in ((detected, True), (regions, False)):
        counts = np.bincount(labels[inside], minlength=1)
        for label in np.argsort(-counts, kind="stable"):
            if counts[label] < _LEAST_PIECE:
                break
            piece = (labels == label) & (inside | (whole and label > 0))
            if all((piece & other).sum() < 0.85 * (piece | other).sum() for other in given):
                given.append(piece)
                yield piece


def _drift(before: View, after: View, changed: Mask, flow: Flow) -> Array:
    """(H * W, 3): the point that the flow takes each pixel to."""
    window = window_around(changed, 32)
    offsets = flow(before.frame.color[window], after.frame.color[window])
    rows, columns = np.indices(offsets.shape[:2], np.float32)
    landed = before.points.copy()
    landed[window] = cv2.remap(
        after.points[window],
        columns + offsets[..., 0],
        rows + offsets[..., 1],
        cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return landed.reshape(-1, 3)


def _starts(
    piece: Surface, known: Array, arrivals: Array, stroke: Array | None, drift: Array | None
) -> Array:
    """Where to search from: known motions, the flow, the push, and the nearest new things."""
    centre = piece.points.mean(axis=0)
    starts = [known]
    if drift is not None:
        some = piece.thinned(200)
        starts += [
            ransac_motion(some.points, drift[some.pixels], flat)[None] for flat in (True, False)
        ]
    if stroke is not None:
        ends = centre + np.outer((0.3, 0.6, 0.6, 0.6), stroke[1] - stroke[0])
        starts.append(slides(centre, ends, _YAWS[[0, 0, 1, 2]]))
    distances = np.linalg.norm(arrivals - centre, axis=1)
    for index in np.argsort(distances)[:3]:
        if distances[index] < _FARTHEST_M:
            starts.append(slides(centre, arrivals[index], _YAWS))
    return np.concatenate(starts)
