"""Multi-body motion estimation: explain the change between two views as a few rigid motions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.transforms import apply
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.rigid_motion import Cloud, ColoredICP, moved, ransac_motion, slides
from jostle.tracking.sighting import Sighting
from jostle.tracking.view import Misfit, View


@dataclass(frozen=True, eq=False)
class Comparison:
    """This compares one view's superpixels with another view, which may be the earlier one."""

    source: View
    sighting: Sighting
    target: View
    camera: Array
    """This is `T_target_source`, for what stays where it is."""
    gain: Array
    """The target's exposure is this many times the source's, in each channel."""

    def landings(self, motions: Array, nodes: Array | slice) -> Array:
        """Give the samples of these superpixels after (K, 4, 4) motions, as (K, N, samples, 3)."""
        points = self.source.cloud.points[nodes]
        return moved(motions, points.reshape(-1, 3)).reshape(len(motions), *points.shape)

    def test(self, landings: Array, nodes: Array | slice) -> Misfit:
        return self.target.test(landings, self.source.cloud[nodes].exposed(self.gain))

    def costs(self, motion: Array, nodes: Array | slice) -> Array:
        """Give what one motion costs each of these superpixels."""
        return self.test(self.landings(motion[None], nodes)[0], nodes).cost.mean(axis=1)

    @cached_property
    def staying(self) -> Array:
        """This is what it costs each superpixel to stay where it is."""
        return self.costs(self.camera, slice(None))

    @cached_property
    def changed(self) -> Mask:
        """These superpixels are not seen again where they were, but for lone specks."""
        changed = self.staying > PARAMETERS.changed_cost
        return changed & (self.sighting.neighbours @ changed > 1)

    @cached_property
    def stirred(self) -> Mask:
        """These superpixels may have moved: those at or beside a change, or detected with one."""
        detections = self.sighting.detections
        touched = np.bincount(detections, self.changed) > 0
        beside = self.sighting.neighbours @ self.changed > 0
        return beside | (touched[detections] & (detections > 0))


def object_motions(
    forward: Comparison, backward: Comparison, drift: Array | None, stroke: Array | None
) -> list[Array]:
    """Fit 4x4 motions from the earlier camera's frame to the later one's.

    The flow takes the earlier samples to the (P, samples, 3) points `drift`, and the fingers went
    along the (2, 3) `stroke`. Both are in the later camera's frame.
    """
    nodes, costs, motions = np.flatnonzero(forward.stirred), forward.staying.copy(), []
    search, fits = _Search(forward, backward, drift, stroke), 0
    for _ in range(2):  # What a first motion leaves unexplained may be a second object.
        for piece in _pieces(forward.sighting, forward.changed & (costs > PARAMETERS.changed_cost)):
            known = costs[piece & forward.changed].mean()
            if (
                known < PARAMETERS.good_fit_cost
                or fits == PARAMETERS.max_fits
                or not search.arrivals
            ):
                continue
            (motion, cost), fits = search.fit(piece), fits + 1
            if cost < min(known - PARAMETERS.min_gain_cost, PARAMETERS.changed_cost):
                motions.append(motion)
                costs[nodes] = np.minimum(costs[nodes], forward.costs(motion, nodes))
        if not motions:
            break
    return motions


def _pieces(sighting: Sighting, changed: Mask) -> Iterator[Mask]:
    """Guess at what moved, as masks over the superpixels: detections, then changed regions."""
    if sighting.areas[changed].sum() < PARAMETERS.min_piece_px:
        return
    # What is not detected and leads out of the view is most likely an arm, and not worth a fit.
    detections, regions = sighting.detections, sighting.islands(changed)
    whole, lost = (np.bincount(detections, sighting.areas * each) for each in (1, changed))
    # Where most of a detection stays, what changed may be another object within it.
    mostly = lost > whole / 2
    rest = np.where(detections > 0, detections, (regions + len(whole)) * (regions > 0)) * changed
    for labels in (
        detections * mostly[detections],
        rest * ~(mostly[detections] & (detections > 0)),
    ):
        areas = np.bincount(labels, sighting.areas * changed)
        areas[0] = 0
        labels_by_size = np.argsort(-areas)[: np.count_nonzero(areas >= PARAMETERS.min_piece_px)]
        for label in sorted(labels_by_size, key=lambda label: label >= len(whole)):
            yield labels == label


class _Search:
    """It works in the frame of the target's table, in which most motions are slides."""

    def __init__(
        self,
        forward: Comparison,
        backward: Comparison,
        drift: Array | None,
        stroke: Array | None,
    ) -> None:
        self._forward, self._backward = forward, backward
        self._up = forward.target.table.T_table_camera.astype(np.float32)
        self._down = np.linalg.inv(self._up)
        self._drift = drift
        self._stroke = None if stroke is None else apply(self._up, stroke)

    @cached_property
    def arrivals(self) -> list[Array]:
        """These are the middles of the things that are new in the target."""
        later, changed = self._backward.sighting, self._backward.changed
        points = apply(self._up, later.points)
        return [points[each].mean(axis=0) for each in _pieces(later, changed)]

    @cached_property
    def _icp(self) -> ColoredICP:
        later = self._backward
        new = later.changed | (later.stirred & (later.sighting.detections > 0))
        return ColoredICP(later.source.cloud[new].flat().in_frame(self._up), self._cost)

    def fit(self, piece: Mask) -> tuple[Array, float]:
        source, T_table_source = self._forward.source, self._up @ self._forward.camera
        order = np.random.default_rng(0).permutation(source.samples[piece].size)
        cloud = (
            source.cloud[piece].flat()[order].exposed(self._forward.gain).in_frame(T_table_source)
        )
        points = cloud.points
        centre, starts = points.mean(axis=0), [np.eye(4)[None]]
        if self._drift is not None:
            some = slice(2 * PARAMETERS.icp_points)
            ends = apply(self._up, self._drift[piece].reshape(-1, 3)[order[some]])
            starts += [ransac_motion(points[some], ends, flat)[None] for flat in (True, False)]
        if self._stroke is not None:
            pushed = centre + (self._stroke[1] - self._stroke[0]) / 2
            starts.append(slides(centre, pushed, np.zeros(1)))
        motion, cost = self._icp.best_motion(
            cloud, np.concatenate(starts), self._far_starts(centre)
        )
        return self._down @ motion @ T_table_source, cost

    def _far_starts(self, centre: Array) -> Array:
        """Put the piece, turned every way, on each of the nearest new things."""
        arrivals = np.array(self.arrivals)
        distances = np.linalg.norm(arrivals - centre, axis=1)
        nearest = np.argsort(distances)[: PARAMETERS.arrivals]
        yaws = np.linspace(0, 2 * np.pi, PARAMETERS.yaws, endpoint=False)
        within = nearest[distances[nearest] < PARAMETERS.max_travel_m]
        return slides(
            centre, arrivals[within].repeat(len(yaws), axis=0), np.tile(yaws, len(within))
        )

    def _cost(self, points: Array, cloud: Cloud) -> Array:
        return self._forward.target.test(apply(self._down, points), cloud).cost
