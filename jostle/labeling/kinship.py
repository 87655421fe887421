"""Which tracks are parts of one object, by how they moved.

A segmenter that cuts a hammer in two does so in every frame, and tracking carries the mistake on.
Only the motion can show that head and handle are one.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from typing import Literal

import cv2
import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame
from jostle.vision.masks import edges, overlaps, renumbered
from jostle.vision.points import camera_points
from jostle.vision.rigid import Motion, relative_motion

_LEAST_POINTS = 20
_MOST_POINTS = 1200
_TOUCHING_M = 0.012
"""Between the pieces' insides: their rims, a few millimetres each, are left out."""
_ADJACENT_M = 0.03
"""For pieces whose masks meet: a thin joint is all rim."""
_OPEN_M = 0.005
_HIDDEN_M = 0.1
"""The widest gap that is put down to something lying across one object."""
_SEPARATE_SHARE = 0.2
"""Above 0, because a thin joint is sometimes missed."""
_ONE_OBJECT = 1.5
"""One shared move is not enough: a push often shoves two objects along together."""

Pair = tuple[int, int]


@dataclass(frozen=True)
class Evidence:
    """About two tracks, from the frames that show both."""

    touching: int
    """Frames in which they touch."""
    separate: int
    """Frames in which the table shows between them. In the rest, something lies across the gap."""
    detected_as_one: float
    """The share of frames in which one detection holds most of each."""
    together: int = 0
    """Steps in which they moved, or left the scene, as one."""
    apart: int = 0

    @property
    def parted(self) -> bool:
        return self.separate > _SEPARATE_SHARE * (self.touching + self.separate)

    @property
    def inseparable(self) -> bool:
        return self.touching > 1 and not self.parted

    @property
    def kinship(self) -> float:
        """Under 0 they are two objects, from `_ONE_OBJECT` one, and in between in doubt."""
        return self.together - 2 * self.apart + 2 * self.detected_as_one


def gather_evidence(
    frames: Sequence[Frame], ids: Sequence[LabelImage], detections: Sequence[LabelImage]
) -> dict[Pair, Evidence]:
    """For each pair of ids that are ever in view together, the lower id first."""
    clouds = [_clouds(frame, labels) for frame, labels in zip(frames, ids, strict=True)]
    tallies: dict[Pair, Counter[str]] = defaultdict(Counter)
    for frame, cloud, labels, detected in zip(frames, clouds, ids, detections, strict=True):
        trees = {label: KDTree(points) for label, points in cloud.items()}
        holder = overlaps(labels, detected).argmax(axis=1)
        meeting = overlaps(labels, cv2.dilate(labels, np.ones((3, 3), np.uint8)))
        for a, b in combinations(cloud, 2):
            closest = _nearest(trees[a], trees[b])
            tallies[a, b].update(["frames", _between(frame, labels, meeting[a, b] > 0, *closest)])
            tallies[a, b]["as one"] += int(holder[a] == holder[b])
    evidence = {}
    for pair, tally in tallies.items():
        found = Evidence(tally["touching"], tally["separate"], tally["as one"] / tally["frames"])
        if found.inseparable:
            steps = Counter(_step(pair, *step) for step in pairwise(clouds))
            found = replace(found, together=steps[Motion.TOGETHER], apart=steps[Motion.APART])
        evidence[pair] = found
    return evidence


def join_parts(evidence: dict[Pair, Evidence], count: int) -> tuple[Array, set[int]]:
    """For ids 0 to `count`, the object that each belongs to; and the objects that are in doubt.

    The surest joins come first, and none may bring together two tracks that parted.
    """
    objects = np.arange(count + 1, dtype=np.uint16)
    touching = [pair for pair in evidence if evidence[pair].inseparable]
    doubted = []
    for a, b in sorted(touching, key=lambda p: (-evidence[p].kinship, -evidence[p].touching)):
        kinship = evidence[a, b].kinship
        groups = [np.flatnonzero(objects == objects[label]).tolist() for label in (a, b)]
        across = (evidence.get((min(pair), max(pair))) for pair in product(*groups))
        if objects[a] == objects[b]:
            continue
        parted = any(found.parted for found in across if found)
        if kinship >= _ONE_OBJECT and not parted:
            objects[groups[1]] = objects[a]
        elif kinship >= (_ONE_OBJECT if parted else 0):
            doubted += [a, b]
    objects = renumbered(objects)
    return objects, set(objects[doubted].tolist())


def _nearest(a: KDTree, b: KDTree) -> tuple[Array, Array]:
    """The closest points of two clouds: nearest neighbours each way, from a few of b's."""
    near_b = a.data[np.unique(a.query(b.data[:60])[1])]
    near_a = b.data[np.unique(b.query(near_b)[1])]
    gaps, partners = a.query(near_a)
    return a.data[partners[gaps.argmin()]], near_a[gaps.argmin()]


def _between(
    frame: Frame, labels: LabelImage, adjacent: bool, a: Array, b: Array
) -> Literal["touching", "separate", "hidden"]:
    """For the closest points of two pieces, which may also be `adjacent` in the image."""
    gap = np.linalg.norm(a - b)
    if gap < (_ADJACENT_M if adjacent else _TOUCHING_M):
        return "touching"
    columns, rows = np.rint(frame.calibration.project(np.linspace(a, b, 30))).astype(int).T
    table_shows = gap * np.mean(labels[rows, columns] == 0) > _OPEN_M
    return "separate" if table_shows or gap > _HIDDEN_M else "hidden"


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
