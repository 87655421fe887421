"""Oversegment the foreground into superpixels ("patches"), and carry each from view to view.

A patch is small enough to lie on one object. What is seen of it in any frame therefore holds in
every frame, which is how a late push mends the labels of the first frame.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import watershed

from jostle.core.arrays import Array
from jostle.tracking.multibody_motion import Step
from jostle.tracking.rigid_motion import moved
from jostle.tracking.view import MATCH, View
from jostle.vision.masks import dilate, overlaps
from jostle.vision.points import window_around

_SIDE_PX = 12
_MIN_PX = 16
_CARRIED_COST = 0.45


@dataclass(frozen=True, eq=False)
class Patches:
    """One view's."""

    image: Array
    """(H, W) uint16: each pixel's place in `names`. 0 is no patch."""
    names: Array
    """A patch has one name, above 0, in all the views that it is carried through."""

    def sums(self, pixels: Array, values: Array) -> Array:
        """(P, K): (K, N) values at these pixels, summed over each patch."""
        owners = self.image.ravel()[pixels]
        return np.column_stack([np.bincount(owners, row, len(self.names)) for row in values])


def carry(patches: Patches, before: View, after: View, step: Step) -> Array:
    """(H, W): for each pixel of the later view, the earlier patch that it shows, or 0."""
    choices, costs = _choose_motions(patches, before, step)
    target = after.at(np.flatnonzero(after.foreground))
    carried, best = np.zeros(len(target), np.uint16), np.full(len(target), np.inf)
    detected = after.detections.ravel()
    for index in np.unique(choices[choices >= 0]):
        back = moved(np.linalg.inv(step.motions[[index]]), target)[0]
        fit, pixels = before.test(back, target.colors)
        origins = patches.image.ravel()[pixels] * (fit == MATCH)
        whole = _means(detected[after.surface.pixels], step.backward[index], detected.max() + 1)
        cost = np.where(choices[origins] == index, costs[origins], np.inf)
        cost += whole[detected[target.pixels]]
        carried, best = np.where(cost < best, origins, carried), np.minimum(cost, best)
    image = np.zeros(after.depth.shape, np.uint16)
    image.ravel()[target.pixels] = carried
    return image


def _choose_motions(patches: Patches, view: View, step: Step) -> tuple[Array, Array]:
    """Each patch's motion (-1 for none) and its cost. A plain patch fits many, so its
    surroundings and its detection have a say."""
    pixels = view.surface.pixels
    detected = view.detections.ravel()[pixels]
    present = np.zeros(view.depth.shape, np.float32)
    present.ravel()[pixels] = 1
    context = []
    for costs in step.forward:
        image = np.zeros_like(present)
        image.ravel()[pixels] = costs
        near = (
            cv2.blur(image, (31, 31)).ravel()[pixels] / cv2.blur(present, (31, 31)).ravel()[pixels]
        )
        context.append(near + _means(detected, costs, 0)[detected])
    counts = np.maximum(patches.sums(pixels, np.ones((1, len(pixels)))), 1)
    own = patches.sums(pixels, step.forward) / counts
    total = own + 0.5 * patches.sums(pixels, np.array(context)) / counts
    total[:, 1:] += 0.03
    choices = total.argmin(axis=1)
    cost = total.min(axis=1)
    choices[(cost > 2 * _CARRIED_COST) | (own[np.arange(len(own)), choices] > _CARRIED_COST)] = -1
    choices[0] = -1
    return choices, cost


def _means(labels: Array, values: Array, count: int) -> Array:
    return np.bincount(labels, values, count) / np.maximum(np.bincount(labels, None, count), 1)


def cut(view: View, carried: Array, earlier: Array, next_name: int) -> Patches:
    """Patches for a view: those `carried` from the `earlier` names, and new ones in between.

    No patch crosses the edge of a detection.
    """
    image = np.zeros(view.depth.shape, np.uint16)
    if not view.foreground.any():
        return Patches(image, np.zeros(1, int))
    window = window_around(view.foreground, 1)
    inside, carried = view.foreground[window], carried[window]
    detections = view.detections[window]
    relief = np.minimum(view.contrast[window] / 40, 1.5) + view.crease[window]

    homes = overlaps(carried, detections).argmax(axis=1)
    markers = np.where(homes[carried] == detections, carried, 0).astype(np.int32)
    markers[np.bincount(markers.ravel())[markers] < _MIN_PX] = 0
    rows, columns = np.nonzero(inside & ~dilate(markers > 0, 1))
    cells = (rows // _SIDE_PX * view.depth.shape[1] + columns // _SIDE_PX) * (
        int(detections.max()) + 1
    )
    cells += detections[rows, columns]
    middle = np.hypot(rows % _SIDE_PX - _SIDE_PX / 2, columns % _SIDE_PX - _SIDE_PX / 2)
    order = np.lexsort((relief[rows, columns] + 0.05 * middle, cells))
    _, firsts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
    seeds = order[firsts[sizes >= _MIN_PX]]
    markers[rows[seeds], columns[seeds]] = len(earlier) + np.arange(len(seeds))

    wall = np.zeros_like(inside)
    wall[:, :-1] = (detections[:, :-1] != detections[:, 1:]) & inside[:, 1:]
    wall[:-1] |= (detections[:-1] != detections[1:]) & inside[1:]
    flooded = watershed(relief, markers, mask=inside & ~wall, compactness=0.02)
    kept = np.union1d(flooded, [0])
    image[window] = np.searchsorted(kept, flooded)
    return Patches(image, np.concatenate([earlier, next_name + np.arange(len(seeds))])[kept])
