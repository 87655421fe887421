"""Which tracks are parts of one object, by how they moved.

A segmenter that cuts a hammer in two does so in every frame, and tracking carries the mistake on.
Only the motion can show that head and handle are one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame
from jostle.vision.masks import edges
from jostle.vision.points import camera_points
from jostle.vision.rigid import Motion, relative_motion

_LEAST_POINTS = 20
_MOST_POINTS = 1200
_TOUCHING_M = 0.015
_ALWAYS = 0.8
"""Less than 1, because something else may lie across the joint in a few frames."""


@dataclass(frozen=True)
class Evidence:
    """About two tracks."""

    touching: float
    """The share of the frames with both in view in which they touch."""
    together: int
    """Steps in which they moved, or left the scene, as one."""
    apart: int

    @property
    def inseparable(self) -> bool:
        return self.touching >= _ALWAYS


def gather_evidence(
    frames: Sequence[Frame], ids: Sequence[LabelImage]
) -> dict[tuple[int, int], Evidence]:
    """For each pair of ids that nearly always touch."""
    clouds = [_clouds(frame, labels) for frame, labels in zip(frames, ids, strict=True)]
    shared: Counter[tuple[int, int]] = Counter()
    touching: Counter[tuple[int, int]] = Counter()
    for cloud in clouds:
        trees = {label: KDTree(points) for label, points in cloud.items()}
        for a, b in combinations(cloud, 2):
            shared[a, b] += 1
            gaps = trees[a].query(cloud[b], distance_upper_bound=_TOUCHING_M)[0]
            touching[a, b] += int(np.isfinite(gaps).sum() >= 2)
    evidence = {}
    for pair in (pair for pair in shared if touching[pair] >= _ALWAYS * shared[pair]):
        motions = Counter(_step(pair, *step) for step in pairwise(clouds))
        evidence[pair] = Evidence(
            touching[pair] / shared[pair], motions[Motion.TOGETHER], motions[Motion.APART]
        )
    return evidence


def _step(pair: tuple[int, int], before: dict[int, Array], after: dict[int, Array]) -> Motion:
    a, b = pair
    if a not in before or b not in before:
        return Motion.UNKNOWN
    if a in after and b in after:
        return relative_motion((before[a], before[b]), (after[a], after[b]))
    return Motion.UNKNOWN if a in after or b in after else Motion.TOGETHER


def _clouds(frame: Frame, labels: LabelImage) -> dict[int, Array]:
    """Each id's points, without its rim, where the depth may be a neighbour's."""
    inner = labels * (~edges(labels) & (frame.depth > 0))
    points = camera_points(frame)
    rng = np.random.default_rng(0)
    return {
        int(label): rng.permutation(points[inner == label])[:_MOST_POINTS].astype(float)
        for label in np.flatnonzero(np.bincount(inner.ravel()) >= _LEAST_POINTS)
        if label
    }


def join_parts(evidence: dict[tuple[int, int], Evidence], count: int) -> Array:
    """For ids 0 to `count`, the object that each belongs to, numbered from 1; 0 stays 0."""
    joined = np.zeros((count + 1, count + 1), bool)
    for pair, found in evidence.items():
        joined[pair] = found.inseparable and found.together > 2 * found.apart
    return connected_components(joined, directed=False)[1].astype(np.uint16)


def undecided(evidence: dict[tuple[int, int], Evidence], objects: Array) -> set[int]:
    """Objects that may be pieces of one: they never parted, and never moved enough to tell."""
    return {
        int(objects[label])
        for (a, b), found in evidence.items()
        if objects[a] != objects[b] and found.inseparable and found.together >= found.apart
        for label in (a, b)
    }
