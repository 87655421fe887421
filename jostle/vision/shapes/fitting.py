"""The primitive of a given class that best explains some points, and what is seen around them."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.core.arrays import Array
from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import apply
from jostle.vision.shapes.guesses import orientations, shape_around
from jostle.vision.shapes.hidden_sides import extend_to_points, extend_to_table
from jostle.vision.shapes.matching import best_exemplar
from jostle.vision.shapes.refining import refined
from jostle.vision.shapes.solids import Shape, Tube
from jostle.vision.visibility import Visibility

MAX_FIT_ERROR = 0.005
_MAX_POINTS = 250
_MAX_GAP = 0.012
"""A point counts as no farther from the surface than this."""
_SEEN_THROUGH = 0.006
_FOOT = 0.01
_USUAL_WALL = 1 - 1 / 1.15


@dataclass(frozen=True, eq=False)
class Fit:
    shape: Shape
    error: float
    """The error, in metres, is the points' mean distance from the surface, plus a penalty for each
    part of that surface which the camera sees through."""
    may_be_closed: bool = False
    """A cylinder whose ends are both hidden is taken for a tube, but it may be a can."""

    @property
    def is_good(self) -> bool:
        return self.error < MAX_FIT_ERROR


def fit_shape(kind: ShapeClass, points: Array, normals: Array, visibility: Visibility) -> Fit:
    """Fit a primitive of this class to (N, 3) points in the world, at least ten."""
    some = np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]
    every, points, normals = points, points[some].astype(float), normals[some].astype(float)
    rotations = orientations(kind, points, normals)
    guesses = [shape_around(kind, points, rotation, visibility.eye) for rotation in rotations]
    guesses.sort(key=lambda guess: float(_gaps(guess, points).mean()))
    match = best_exemplar(kind, points, guesses)
    if kind == "cylinder":  # Fitted as a can first, whose ends stand in for any floor or lid.
        assert isinstance(match.solid, Tube)
        match = replace(match, solid=replace(match.solid, inner_radius=0.0))
    # The exemplars have few proportions, so the best guess is refined beside the best of them.
    fits = [_completed(refined(s, points), points, visibility) for s in (match, guesses[0])]
    best = min(fits, key=lambda fit: fit.error)
    return replace(best, shape=extend_to_points(best.shape, every, visibility.eye))


def _completed(shape: Shape, points: Array, visibility: Visibility) -> Fit:
    gaps, unsure = _gaps(shape, points), False
    if shape.kind == "cylinder":
        is_open = _is_open(shape, visibility)
        if is_open is not False:
            shape, unsure = _hollowed(shape, points, refit=bool(is_open)), is_open is None
            gaps = np.minimum(gaps, _gaps(shape, points))
            gaps[_in_bore(shape, points) & bool(is_open)] = 0.0  # A floor, or the contents.
    if shape.kind == "semi-sphere":  # Most bowls have a flat foot.
        gaps[points[:, 2] < _FOOT] = 0.0
    shape = extend_to_table(shape, visibility)
    # A handle is only a part of its ring, so nothing is held against the rest.
    excess = _seen_through(shape, visibility) * (0.1 if shape.kind == "ring" else 1)
    return Fit(shape, float(gaps.mean() + 2 * _MAX_GAP * excess), unsure)


def _gaps(shape: Shape, points: Array) -> Array:
    return np.minimum(np.abs(shape.distance(points)), _MAX_GAP)


def _seen_through(shape: Shape, visibility: Visibility) -> float:
    """Give the share of the surface that lies under the table, or in space seen to be free."""
    points, normals = shape.surface(0.01)
    points -= min(shape.solid.depth, 0.003) * normals
    if shape.kind == "semi-sphere":
        return float((visibility.sees_through(points) & (points[:, 2] > _FOOT)).mean())
    return float((visibility.sees_through(points) | (points[:, 2] < -0.004)).mean())


def _is_open(can: Shape, visibility: Visibility) -> bool | None:
    """Say whether the camera sees into an end of a cylinder, or None if it sees neither end."""
    tube = can.solid
    assert isinstance(tube, Tube)
    eye = apply(np.linalg.inv(can.T_world_shape), visibility.eye)
    if abs(eye[2]) - tube.height / 2 < 0.12 * np.linalg.norm(eye):
        return None
    disc = Tube(0.7 * tube.radius, 0.0, 1e-4).surface(tube.radius / 6)[0]
    disc[:, 2] = np.sign(eye[2]) * (tube.height / 2 - 0.002)
    beyond = visibility.behind(apply(can.T_world_shape, disc))[0]
    if (beyond < -_SEEN_THROUGH).mean() > 0.5:
        return True
    return False if (np.abs(beyond) < 0.015).mean() > 0.4 else None


def _in_bore(tube: Shape, points: Array) -> Array:
    assert isinstance(tube.solid, Tube)
    bore = Tube(tube.solid.inner_radius - 0.005, 0.0, tube.solid.height + 0.02)
    return replace(tube, solid=bore).distance(points) < 0


def _hollowed(can: Shape, points: Array, refit: bool) -> Shape:
    assert isinstance(can.solid, Tube)
    radius, height = can.solid.radius, can.solid.height
    wall = min(_USUAL_WALL * radius, 0.006)
    if not refit:
        return replace(can, solid=Tube(radius, radius - wall, height))
    tube = replace(can, solid=Tube(radius + wall / 2, radius - wall / 2, height))
    on_wall = points[tube.distance(points) < 0.006]
    return refined(tube, on_wall) if len(on_wall) > 20 else tube
