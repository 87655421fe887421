"""Oversegment a frame into superpixels, each small enough to lie on one object."""

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage
from jostle.tracking.parameters import PARAMETERS
from jostle.vision.masks import dilate

_GOLDEN = (5**0.5 - 1) / 2


def oversegment(color: Array, contrast: Array, detections: LabelImage) -> tuple[LabelImage, Array]:
    """Give each pixel's superpixel, from 0, and the flat index of each superpixel's seed.

    Superpixels end at the colour's edges, and at those of the detections.
    """
    seeds = _seeds(contrast, detections > 0)
    markers = np.zeros(detections.shape, np.int32)
    markers.ravel()[seeds] = np.arange(1, len(seeds) + 1)
    # A tint for each detection makes its outline the last edge that the flood crosses.
    tints = np.random.default_rng(0).integers(2, size=(detections.max() + 1, 3), dtype=np.uint8)
    tints[0], tints[1:, 0] = 0, 1
    tinted = (color >> 1) + (tints << 7).take(detections, axis=0)
    # OpenCV labels neither the image's outermost pixels nor the lines between superpixels.
    padded = (
        cv2.copyMakeBorder(each, 1, 1, 1, 1, cv2.BORDER_CONSTANT) for each in (tinted, markers)
    )
    image = cv2.watershed(*padded)[1:-1, 1:-1].clip(0).astype(np.uint16)
    return _filled(image, detections, detections.ravel()[seeds]) - 1, seeds


def sample(image: LabelImage, seeds: Array) -> tuple[Array, Array]:
    """Give (P, samples) flat indices of each superpixel's pixels, its seed first, and its area."""
    areas, order = np.bincount(image.ravel()), np.argsort(image.ravel(), kind="stable")
    spread = np.arange(1, PARAMETERS.samples) * _GOLDEN % 1
    places = (areas.cumsum() - areas)[:, None] + (areas[:, None] * spread).astype(int)
    return np.column_stack([seeds, order[places]]), areas


def _seeds(contrast: Array, detected: Array) -> Array:
    """Find the calmest of each cell's detected pixels, and the calmest of its others."""
    side, (height, width) = PARAMETERS.cell_px, detected.shape
    across = np.abs(np.arange(side) - (side - 1) / 2)
    off_centre = (across[:, None] + across).astype(np.uint8).ravel()

    def cells(image: Array, fill: int) -> Array:
        image = np.pad(image, ((0, -height % side), (0, -width % side)), constant_values=fill)
        return (
            image.reshape(len(image) // side, side, -1, side)
            .swapaxes(1, 2)
            .reshape(len(image) // side, -1, side * side)
        )

    costs, sides = cells(contrast >> 1, 0) + off_centre, cells(detected.astype(np.uint8), 2)
    near = dilate((sides == 1).any(axis=2), 1)
    wanted = near.copy()
    wanted[::2, ::2] = True
    seeds = []
    for kind, chosen in enumerate((wanted, near)):
        own = sides[chosen] == kind
        best = np.where(own, costs[chosen], 255).argmin(axis=1)
        rows, columns = side * np.array(np.nonzero(chosen)) + np.divmod(best, side)
        seeds.append((rows * width + columns)[own.sum(axis=1) >= min(side, height, width)])
    return np.concatenate(seeds)


def _filled(image: LabelImage, detections: LabelImage, homes: Array) -> LabelImage:
    """Give each pixel without a superpixel of its own detection to a neighbour that has one."""
    flat, own, homes = image.ravel(), detections.ravel(), np.insert(homes.astype(int), 0, -1)
    open_, width = np.flatnonzero(homes.take(flat) != own), image.shape[1]
    while True:
        before = len(open_)
        for step in (1, width, -1, -width):
            neighbours = flat.take(open_ + step, mode="clip")
            fits = homes.take(neighbours) == own[open_]
            flat[open_[fits]], open_ = neighbours[fits], open_[~fits]
        if len(open_) in (0, before):
            break
    while not image.all():  # A speck of a detection has no seed.
        image = np.where(image > 0, image, cv2.dilate(image, np.ones((3, 3), np.uint8)))
    return image
