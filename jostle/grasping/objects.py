"""The segmenter's objects, each cut into primitives by the shape network."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from jostle.core.arrays import Array, Mask
from jostle.core.shape_classes import ShapeClass
from jostle.models.shape_network import ShapeMasks
from jostle.robot.scene import Scene
from jostle.vision.masks import area_scale, erode, overlaps
from jostle.vision.shapes.fitting import Fit, fit_shape
from jostle.vision.visibility import SPECK_PX, Visibility, spread

_VOXEL = 0.003
_NOISE = 0.0012
_BELIEVED_ERROR = 0.003
"""A fit rougher than this still suggests grasps, but says nothing of the hidden side."""
_MIN_PART_PX = 60
_MAX_PARTS = 4
_USUAL_DEPTH = 0.008
"""At most this much material lies under a patch of surface. What is bulkier is as often hollow."""
_COVERING_M2 = 4e-4


@dataclass(frozen=True, eq=False)
class ObjectSurface:
    mask: Mask
    seen: Array
    """The camera sees these evenly spread (N, 3) points, in the world."""
    hidden: Array
    """Primitives add these (N, 3) points in the object's shadow."""

    @cached_property
    def points(self) -> Array:
        return np.concatenate([self.seen, self.hidden])


@dataclass(frozen=True, eq=False)
class ObjectPart(ObjectSurface):
    kind: ShapeClass
    fit: Fit


@dataclass(frozen=True, eq=False)
class SeenObject(ObjectSurface):
    label: int
    """The object has this id in the scene's detections."""
    shadow: Mask
    """Behind these pixels, space is hidden by this object and no other."""
    parts: list[ObjectPart]
    neighbours: Array
    """These points are of what it touches, which the segmenter may wrongly have cut from it."""

    @cached_property
    def centre(self) -> Array:
        """This estimates the centre of mass: a patch weighs as much as its part is thick."""
        weights = np.full(len(self.points), _USUAL_DEPTH)
        for part in (part for part in self.parts if part.fit.is_good):
            own = KDTree(part.points).query(self.points, distance_upper_bound=_VOXEL)[0] < 1
            weights[own] = min(part.fit.shape.solid.depth, _USUAL_DEPTH)
        return np.average(self.points, axis=0, weights=weights)

    @property
    def is_explained(self) -> bool:
        """This is true if primitives fit nearly all of the object, and closely."""
        close = sum(len(part.seen) for part in self.parts if part.fit.error < 1.5 * _NOISE)
        return close > 0.9 * len(self.seen)

    def without(self, part: ObjectPart) -> Array:
        """Return the object's points that are not of this part."""
        apart = KDTree(part.points).query(self.points, distance_upper_bound=2 * _VOXEL)[0] > 1
        return self.points[apart]

    def is_under(self, other: SeenObject, gaps_m: float = 0.0) -> bool:
        """Return whether lifting this object would lift the other too. It is taken to go on across
        gaps of `gaps_m`, since what lies on it hides it."""
        cell = 2 * _VOXEL
        origin = self.points[:, :2].min(axis=0)
        own, theirs = (((p[:, :2] - origin) // cell).astype(int) for p in (self.points, other.seen))
        bottoms = np.full(own.max(axis=0) + 1, 9, np.float32)
        np.minimum.at(bottoms, tuple(own.T), self.points[:, 2])
        reach = round(gaps_m / cell / 2)
        bottoms = ndimage.grey_opening(np.pad(bottoms, reach, constant_values=9), 2 * reach + 1)
        theirs += reach
        # Without its rim, which a neighbour that merely touches it shares.
        bottoms = cv2.dilate(bottoms, np.ones((3, 3)), borderValue=9)
        inside = ((theirs >= 0) & (theirs < bottoms.shape)).all(axis=1)
        above = other.seen[inside, 2] > bottoms[tuple(theirs[inside].T)] + 0.005
        return len(np.unique(theirs[inside][above], axis=0)) * cell**2 > _COVERING_M2


def seen_objects(scene: Scene, view: Visibility, shapes: ShapeMasks) -> list[SeenObject]:
    pixel = area_scale(scene.detections.shape) ** 0.5
    # A thin handle may be missing from its object's mask, and so may the mask's very edge.
    labels = spread(scene.detections, view.raised & (shapes.labels > 0), 25 * pixel)
    owners = spread(labels, view.raised | (scene.frame.depth == 0), SPECK_PX + 2)
    areas = overlaps(labels * view.raised, shapes.labels)
    objects = []
    for label in range(1, len(areas)):
        mask = (labels == label) & view.raised
        if scene.target(mask) is None:
            continue
        min_area = max(_MIN_PART_PX * pixel**2, 0.015 * areas[label].sum(), 20)
        largest = 1 + np.argsort(-areas[label, 1:])[:_MAX_PARTS]
        shadow = owners == label
        pieces = defaultdict(list)
        for index in largest[areas[label, largest] >= min_area]:
            pieces[shapes.kinds[index - 1]].append(mask & (shapes.labels == index))
        parts = [p for kind, masks in pieces.items() for p in _parts(kind, masks, shadow, view)]
        seen = _thinned(view.points[_without_strays(mask, view)])
        seen = _smoothed(seen, [part.fit for part in parts])
        hidden = np.concatenate([seen[:0], *(part.hidden for part in parts)])
        objects.append(SeenObject(mask, seen, hidden, label, shadow, parts, seen[:0]))
    return [replace(each, neighbours=_neighbours(each, objects)) for each in objects]


def _neighbours(one: SeenObject, objects: list[SeenObject]) -> Array:
    tree = KDTree(one.seen)
    touched = [
        other.points
        for other in objects
        if other is not one and tree.query(other.seen, distance_upper_bound=0.01)[0].min() < 1
    ]
    return np.concatenate([one.neighbours, *touched])


def _without_strays(mask: Mask, view: Visibility) -> Mask:
    """Drop the pixels at a mask's rim that have the depth of what lies behind or before it."""
    core = erode(mask, 1)
    if core.sum() < 0.3 * mask.sum():
        return mask
    heights, kernel = view.points[..., 2], np.ones((5, 5))
    top = cv2.dilate(np.where(core, heights, -9), kernel)
    bottom = cv2.erode(np.where(core, heights, 9), kernel)
    return mask & ((top < 0) | ((heights < top + 0.006) & (heights > bottom - 0.012)))


def _parts(kind: ShapeClass, masks: list[Mask], shadow: Mask, view: Visibility) -> list[ObjectPart]:
    """Fit parts to masks. The network cuts up what is large, so they are one if one shape fits."""
    whole = fitted_part(kind, np.logical_or.reduce(masks), shadow, view)
    if len(masks) == 1 or whole.fit.error < _NOISE:
        return [whole]
    parts = [fitted_part(kind, mask, shadow, view) for mask in masks]
    apart = np.average([part.fit.error for part in parts], weights=[m.sum() for m in masks])
    return [whole] if whole.fit.error < 1.4 * apart else parts


def fitted_part(kind: ShapeClass, mask: Mask, shadow: Mask, view: Visibility) -> ObjectPart:
    used = _without_strays(mask, view)
    fit = fit_shape(kind, view.points[used], view.normals[used], view)
    seen = _smoothed(_thinned(view.points[used]), [fit])
    believed = fit.error < _BELIEVED_ERROR
    hidden = fit.shape.surface(1.3 * _VOXEL)[0].astype(np.float32) if believed else seen[:0]
    beyond, pixels = view.behind(hidden)
    hidden = hidden[(beyond > 0.004) & shadow.take(pixels) & (hidden[:, 2] > 0)]
    if kind == "ring":  # Most of a handle's ring is not there.
        hidden = hidden[KDTree(seen).query(hidden, distance_upper_bound=0.012)[0] < 1]
    return ObjectPart(mask, seen, hidden, kind, fit)


def _smoothed(points: Array, fits: list[Fit]) -> Array:
    """Draw in the points just outside a shape, since noise makes a thing look wider than it is."""
    for shape in (fit.shape for fit in fits if fit.error < _NOISE):
        gaps = shape.distance(points)
        outward = (shape.distance(points[:, None] + 1e-4 * np.eye(3)) - gaps[:, None]) / 1e-4
        points = points - outward * (gaps.clip(0, _NOISE) * (gaps < 3 * _NOISE))[:, None]
    return points.astype(np.float32)


def _thinned(points: Array) -> Array:
    """Return the mean of the points in each voxel."""
    cells = np.floor(points / _VOXEL).astype(np.int64) @ (1 << 40, 1 << 20, 1)
    _, voxels, counts = np.unique(cells, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(voxels, side) for side in points.T])
    return (sums / counts[:, None]).astype(np.float32)
