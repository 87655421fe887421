"""Does each depth image lie on its colour image, and show the same moment?

Either is denied only on positive evidence: the steps in depth fit the colour's edges clearly better
somewhere else. A scene with few edges, or with faint ones, passes.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.vision.checks.edges import Edges

CLEAR_FIT = 0.08
_MIN_POINTS, _MAX_POINTS = 60, 300
_SCALES = np.concatenate([np.geomspace(0.55, 0.89, 25), np.geomspace(1.12, 1.8, 25)])
"""These ratios of depth's field of view to colour's are tried. A D435 has 1.6, and a Kinect 0.9.
Nearer to 1, the halo that smoothed depth has round an object would pass for a scale."""
_BASELINES_M = np.linspace(-0.1, 0.1, 51)
"""Depth is tried as if from lenses so far aside, which covers cameras for a table."""
_CHANGED_GREY_LEVELS = 20


def shift_grid(across: int, down: int, step: int = 1) -> Array:
    grid = np.mgrid[-across : across + 1 : step, -down : down + 1 : step]
    return grid.reshape(2, -1).T.astype(np.float32)


_TOLERATED = shift_grid(2, 2)[np.hypot(*shift_grid(2, 2).T) < 2.5]
"""These shifts reach 4.5 pixels at 640x480, which a factory calibration may be out by."""


def fit(edges: Edges) -> float:
    """Give the colour's mean contrast at the steps in depth: 0 by chance, 0.1 to 0.3 if aligned."""
    if len(edges.points) < _MIN_POINTS:
        return 0.0
    return _best(edges, *thinned(edges.points, edges.directions), _TOLERATED)[0]


def misalignment(edges: Edges) -> str | None:
    """Say how the depth lies beside the colour, if it clearly does."""
    if len(edges.points) < _MIN_POINTS:
        return None
    as_given = fit(edges)
    luck = max(0.06, 1.6 / len(edges.points) ** 0.5)  # Few points fit somewhere by chance.
    needed = max(as_given + luck, 1.7 * as_given)
    best, text = max(_warps(edges, widely=as_given < CLEAR_FIT), key=lambda warp: warp[0])
    return text if best > needed else None


def matching_color(edges: Sequence[Edges], index: int) -> int | None:
    """Find the frame whose colour this frame's depth shows, or None if no change tells."""
    own, lead, found = edges[index], 0.0, None
    columns, rows = own.points.astype(int).T
    colors = [each.smooth_color[rows, columns].astype(np.int16) for each in edges]
    for other in sorted(range(len(edges)), key=lambda each: abs(each - index))[1:]:
        changed = np.abs(colors[other] - colors[index]).max(axis=1) > _CHANGED_GREY_LEVELS
        if (count := int(changed.sum())) < _MIN_POINTS:
            continue
        steps = thinned(own.points[changed], own.directions[changed])
        ours, theirs = (_best(each, *steps, _TOLERATED)[0] for each in (own, edges[other]))
        margin = 0.04 + 0.6 / count**0.5
        # A dark or blurred image has fewer edges than its neighbour, and is no later for that.
        as_sharp = own.sharpness > 0.7 * edges[other].sharpness
        if as_sharp and theirs > 2 * ours and theirs - ours - margin > lead:
            lead, found = theirs - ours - margin, other
        elif found is None and ours - theirs > margin:
            found = index
    return found


def _warps(edges: Edges, widely: bool) -> Iterator[tuple[float, str]]:
    """Yield the fit and the description of each way to lay depth on colour."""
    points, directions = thinned(edges.points, edges.directions)
    best, shift = _best(edges, points, directions, shift_grid(16, 16))
    pixels = np.hypot(*shift) * edges.reduction
    yield best, f"its edges lie {pixels:.0f} pixels beside the colour's"
    if not widely:
        return
    yield _parallax(edges, points, directions)
    last = np.array(edges.contrast.shape[:0:-1], np.float32) - 1
    for flip, text in (((1, 0), "mirrored"), ((0, 1), "flipped"), ((1, 1), "upside down")):
        turned = directions if all(flip) else -directions % 4
        best, _ = _best(edges, np.where(flip, last - points, points), turned, _TOLERATED)
        yield best, f"it is {text}"
    camera = edges.frame.calibration
    centre = np.array([camera.cx, camera.cy], np.float32)

    def scaled(scale: float, shifts: Array, step: int = 1) -> tuple[float, Array]:
        moved = (points[::step] - centre) * np.float32(scale) + centre
        return _best(edges, moved, directions[::step], shifts)

    coarse = [(*scaled(scale, shift_grid(14, 4, 2), 2), scale) for scale in _SCALES]
    for _, shift, near in sorted(coarse, key=lambda each: -each[0])[:3]:
        for scale in near * np.array([0.99, 1, 1.01]):
            best, _ = scaled(scale, shift + shift_grid(1, 1))
            yield best, f"its field of view is {scale:.2f} times the colour's"


def _parallax(edges: Edges, points: Array, directions: Array) -> tuple[float, str]:
    """Try depth from a lens beside the colour's, which shifts near things more than far ones."""
    depth = edges.frame.depth
    nearest = cv2.erode(np.where(depth > 0, depth, np.inf), np.ones((5, 5)))
    columns, rows = points.astype(int).T
    disparities = edges.frame.calibration.fx / nearest[rows, columns]
    shifts = np.column_stack([disparities, np.zeros(len(points))])
    best, baseline = max(
        (_best(edges, points + each * shifts, directions, shift_grid(1, 1))[0], each)
        for each in _BASELINES_M.tolist()
    )
    return best, f"it is seen from {1000 * abs(baseline):.0f} mm beside the colour's lens"


def thinned(points: Array, directions: Array) -> tuple[Array, Array]:
    chosen = np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]
    return points[chosen], directions[chosen]


def _best(edges: Edges, points: Array, directions: Array, shifts: Array) -> tuple[float, Array]:
    """Give the best fit of the points after any of the (K, 2) shifts, and that shift."""
    fits = edges.contrast_at(points + shifts[:, None], directions).mean(axis=1)
    return float(fits.max()), shifts[fits.argmax()]
