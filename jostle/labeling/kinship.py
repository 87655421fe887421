"""Which tracks are parts of one object, by how they moved.

A segmenter that cuts a hammer in two does so in every frame, and tracking carries the mistake on.
Only the motion can show that head and handle are one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product

import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame
from jostle.vision.masks import edges, overlaps, renumbered
from jostle.vision.points import camera_points
from jostle.vision.rigid import Motion, relative_motion

_LEAST_POINTS = 20
_MOST_POINTS = 1200
_TOUCHING_M = 0.018
"""Between the pieces' insides: their rims, a few millimetres each, are left out."""
_ALWAYS = 0.8
"""Less than 1, because something else may lie across the joint in a few frames."""
_PARTED_M = 0.03
_ONE_OBJECT = 1.5
"""One shared move is not enough: a push often shoves two objects along together."""

Pair = tuple[int, int]


@dataclass(frozen=True)
class Evidence:
    """About two tracks, from the frames that show both."""

    gaps: tuple[float, ...]
    detected_as_one: float
    """The share of those frames in which one detection holds most of each."""
    together: int = 0
    """Steps in which they moved, or left the scene, as one."""
    apart: int = 0

    @property
    def always_touch(self) -> bool:
        return bool(np.mean(np.less(self.gaps, _TOUCHING_M)) >= _ALWAYS)

    @property
    def parted(self) -> bool:
        """Their distance changed, which no two pieces of a rigid body allow."""
        return bool(np.ptp(np.quantile(self.gaps, (0.1, 0.9))) > _PARTED_M)

    @property
    def kinship(self) -> float:
        """Under 0 they are two objects, from `_ONE_OBJECT` one, and in between in doubt."""
        return self.together - 2.5 * self.apart + 2 * self.detected_as_one


def gather_evidence(
    frames: Sequence[Frame], ids: Sequence[LabelImage], detections: Sequence[LabelImage]
) -> dict[Pair, Evidence]:
    """For each pair of ids that are ever in view together, the lower id first."""
    clouds = [_clouds(frame, labels) for frame, labels in zip(frames, ids, strict=True)]
    gaps: dict[Pair, list[float]] = defaultdict(list)
    as_one: Counter[Pair] = Counter()
    for cloud, labels, detected in zip(clouds, ids, detections, strict=True):
        trees = {label: KDTree(points) for label, points in cloud.items()}
        holder = overlaps(labels, detected).argmax(axis=1)
        for a, b in combinations(cloud, 2):
            gaps[a, b].append(_gap(trees[a], trees[b]))
            as_one[a, b] += holder[a] == holder[b]
    evidence = {}
    for pair, found in gaps.items():
        evidence[pair] = seen = Evidence(tuple(found), as_one[pair] / len(found))
        if seen.always_touch:
            steps = Counter(_step(pair, *step) for step in pairwise(clouds))
            evidence[pair] = replace(
                seen, together=steps[Motion.TOGETHER], apart=steps[Motion.APART]
            )
    return evidence


def join_parts(evidence: dict[Pair, Evidence], count: int) -> tuple[Array, set[int]]:
    """For ids 0 to `count`, the object that each belongs to; and the objects that are in doubt.

    The surest joins come first, and none may bring together two tracks that parted.
    """
    objects = np.arange(count + 1, dtype=np.uint16)
    touching = [pair for pair in evidence if evidence[pair].always_touch]
    doubted = []
    for a, b in sorted(touching, key=lambda pair: -evidence[pair].kinship):
        kinship = evidence[a, b].kinship
        groups = [np.flatnonzero(objects == objects[label]).tolist() for label in (a, b)]
        across = (evidence.get((min(pair), max(pair))) for pair in product(*groups))
        if objects[a] == objects[b] or any(found.parted for found in across if found):
            continue
        if kinship >= _ONE_OBJECT:
            objects[groups[1]] = objects[a]
        elif kinship >= 0:
            doubted += [a, b]
    objects = renumbered(objects)
    return objects, set(objects[doubted].tolist())


def _gap(a: KDTree, b: KDTree) -> float:
    """The least distance between two clouds: nearest points each way, from a few of b's."""
    near_b = a.data[np.unique(a.query(b.data[:60])[1])]
    near_a = b.data[np.unique(b.query(near_b)[1])]
    return float(a.query(near_a)[0].min())


def _step(pair: Pair, before: dict[int, Array], after: dict[int, Array]) -> Motion:
    a, b = pair
    if a not in before or b not in before:
        return Motion.UNKNOWN
    if a in after and b in after:
        return relative_motion((before[a], before[b]), (after[a], after[b]))
    return Motion.UNKNOWN if a in after or b in after else Motion.TOGETHER


def _clouds(frame: Frame, labels: LabelImage) -> dict[int, Array]:
    """Each id's points in random order, without its rim, where the depth may be a neighbour's."""
    inner = labels * (~edges(labels) & (frame.depth > 0))
    points = camera_points(frame)
    rng = np.random.default_rng(0)
    return {
        int(label): rng.permutation(points[inner == label])[:_MOST_POINTS].astype(float)
        for label in np.flatnonzero(np.bincount(inner.ravel()) >= _LEAST_POINTS)
        if label
    }
