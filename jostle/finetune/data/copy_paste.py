"""Copy-paste augmentation, which makes new piles from old frames.

A night's frames show few piles, and the robot's labels are surest once it has pushed a pile apart.
So objects are cut from some frames and set down among those of another, hidden as depth decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy import ndimage

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame, LabeledFrame
from jostle.finetune.data.samples import random_roll
from jostle.models.inputs import working_scale
from jostle.vision.masks import bounding_boxes, shares
from jostle.vision.points import (
    Window,
    crop_frame,
    pixel_rays,
    resize_exact,
    resize_frame,
    window_around,
)
from jostle.vision.table import find_table, plane_depth

_SAME_CAMERA = 0.05
"""A cut-out looks right if the table's normal and distance differ by less than this."""
_TWINS = 0.9
"""The product of the histograms of two views of one object is seldom far below this."""
_TRIES = 4
_ON_TOP, _PROPPED = 0.3, 0.3
_MIN_THICKNESS_M = 0.01

type Spot = list[float]
"""A spot is a row and a column."""


@dataclass(frozen=True, eq=False)
class PasteFrame(LabeledFrame):
    """A labelled frame whose table is known, so that objects can be cut from it and pasted in."""

    T_table_camera: Array

    @classmethod
    def of(cls, frame: Frame, ids: LabelImage, unsure: Mask) -> Self | None:
        """Fit the table and cap the size. Give None if there is no table, or no sure label."""
        table = find_table(frame) if (ids * ~unsure).any() else None
        if table is None:
            return None
        frame = resize_frame(frame, working_scale(ids.shape, "paper"))
        ids, unsure = (resize_exact(each, frame.depth.shape) for each in (ids, unsure))
        return cls(frame, ids.astype(np.int16), unsure, table.T_table_camera)

    def copy(self) -> Self:
        frame = Frame(self.frame.color.copy(), self.frame.depth.copy(), self.frame.calibration)
        return replace(self, frame=frame, ids=self.ids.copy(), unsure=self.unsure.copy())

    @cached_property
    def boxes(self) -> dict[int, Window]:
        """These are the boxes of the objects that are sure but for their edges."""
        sure = shares(self.ids, self.unsure) < 0.35
        return {label: box for label, box in bounding_boxes(self.ids).items() if sure[label]}

    @cached_property
    def histograms(self) -> dict[int, Array]:
        """Each object's colours make a unit vector whose product with a look-alike's is near 1."""
        return {
            label: _color_histogram(self.frame.color[box][self.ids[box] == label])
            for label, box in bounding_boxes(self.ids).items()
        }

    def bare_depth(self, window: Window) -> Array:
        """Give the depth that the bare table's plane has in this window."""
        part = crop_frame(self.frame, window)
        return plane_depth(pixel_rays(part.calibration, part.depth.shape), self.T_table_camera, 0.1)


def copy_paste(
    scene: PasteFrame, others: Sequence[PasteFrame], rng: np.random.Generator
) -> PasteFrame:
    """Copy the scene, and paste in an object from each of the others that the same camera took."""
    if not scene.boxes:
        return scene
    spots = [middle_of(box) for box in scene.boxes.values()]
    result = scene.copy()
    label, present = int(scene.ids.max()), list(scene.histograms.values())
    for other in others:
        apart = np.abs(other.T_table_camera[2] - scene.T_table_camera[2]).max()
        if other.boxes and other.ids.shape == scene.ids.shape and apart < _SAME_CAMERA:
            chosen = _choose(other, present, rng)
            present.append(other.histograms[chosen])
            label += 1
            paste_near(result, label, cut_out(other, chosen, rng), spots, rng)
    return result


def paste_near(
    scene: PasteFrame, label: int, piece: Cutout, spots: Sequence[Spot], rng: np.random.Generator
) -> bool:
    """Paste the piece into the scene near one of the spots, and say whether it found a place."""
    for _ in range(_TRIES):
        spot = rng.normal(np.array(spots)[rng.integers(len(spots))], 0.06 * len(scene.ids))
        if _paste_at(scene, label, piece, spot, on_top=rng.random() < _ON_TOP):
            return True
    return False


def middle_of(box: Window) -> Spot:
    return [(part.start + part.stop) / 2 for part in box]


def _choose(source: PasteFrame, present: Sequence[Array], rng: np.random.Generator) -> int:
    """Favour long objects, which are the hardest, and avoid one that looks like any present.

    Twins that the lab does not have would teach the network to keep like pieces apart.
    """
    histograms = np.array([source.histograms[label] for label in source.boxes])
    alike = (histograms @ np.transpose(present)).max(axis=1)
    lengths = [np.hypot(*source.ids[box].shape) for box in source.boxes.values()]
    weights = (_TWINS - alike).clip(0.01, 0.2) ** 2 * lengths
    return int(rng.choice(list(source.boxes), p=weights / weights.sum()))


def _color_histogram(pixels: Array) -> Array:
    """Give the root of a smoothed histogram of brightness and two colour ratios."""
    logs = np.log(pixels + 12.0)
    values = logs @ np.array([[1, 1, 1], [3, -3, 0], [1.5, 1.5, -3]]).T / 3
    limits = np.array([(3.0, 5.6), (-1.0, 1.6), (-1.0, 1.6)])
    counts, _ = np.histogramdd(values.clip(*limits.T), (6, 16, 16), limits.tolist())
    counts = ndimage.gaussian_filter(counts, 0.6).ravel()
    return np.sqrt(counts / counts.sum(), dtype=np.float32)


class Cutout(NamedTuple):
    mask: Mask
    color: Array
    heights: Array
    """Heights are above the table, and NaN where there is no depth."""
    unsure: Mask


def cut_out(source: PasteFrame, label: int, rng: np.random.Generator) -> Cutout:
    """Cut an object out, turned about the line of sight, and at times propped up at one end."""
    box = source.boxes[label]
    depth, above = source.frame.depth[box], np.float32(source.T_table_camera[2, 3])
    heights = np.where(depth > 0, above * (1 - depth / source.bare_depth(box)), np.float32("nan"))
    side = int(np.hypot(*depth.shape)) + 1
    middle = np.array(depth.shape[::-1]) / 2
    turn = cv2.getRotationMatrix2D(middle, np.degrees(random_roll(source.T_table_camera, rng)), 1)
    turn[:, 2] += side / 2 - middle
    flags: Array = (source.ids[box] == label) * (1 + source.unsure[box].astype(np.uint8))
    flags, heights, color = (
        cv2.warpAffine(image, turn, (side, side), flags=cv2.INTER_NEAREST)
        for image in (flags, heights, source.frame.color[box])
    )
    tight = window_around(flags, 0)
    flags, heights, color = flags[tight], heights[tight], color[tight]
    if rng.random() < _PROPPED and flags.any():
        slope = rng.normal(0, 0.25, 2) * above / source.frame.calibration.fx
        ramp = np.tensordot(slope, np.indices(flags.shape), 1)
        heights = heights + (ramp - ramp[flags > 0].min()).astype(np.float32)
    return Cutout(flags > 0, color, heights, flags > 1)


def _paste_at(scene: PasteFrame, label: int, piece: Cutout, spot: Array, on_top: bool) -> bool:
    """Paste with the middle at this row and column, unless it would sink in or bury another."""
    mask, heights = piece.mask, piece.heights
    top, left = (spot - np.array(mask.shape) / 2).astype(int).tolist()
    window = slice(top, top + mask.shape[0]), slice(left, left + mask.shape[1])
    seen = mask & np.isfinite(heights)
    if min(top, left) < 0 or scene.ids[window].shape != mask.shape or not seen.any():
        return False
    bare, above = scene.bare_depth(window), float(scene.T_table_camera[2, 3])
    there, ids = scene.frame.depth[window], scene.ids[window]
    under = np.where(there > 0, above * (1 - there / bare), 0)
    lead = np.where(seen, heights, np.median(heights[seen])) - under
    if on_top and (over := seen & (ids > 0)).any():
        lift = max(_MIN_THICKNESS_M - float(np.quantile(lead[over], 0.03)), 0)
        heights, lead = heights + lift, lead + lift
    visible = mask & ((ids == 0) | (lead > 0))
    # It must pass wholly before or wholly behind each object: solids do not cut through each other.
    before = np.bincount(ids[visible], minlength=label)
    behind = np.bincount(ids[mask & ~visible], minlength=label)
    cut_through = np.minimum(before, behind)[1:].sum()
    if cut_through > 0.04 * mask.sum() or visible.sum() < 0.25 * mask.sum():
        return False
    if (before > 0.8 * np.bincount(scene.ids[::4, ::4].ravel(), minlength=label) * 16)[1:].any():
        return False
    scene.frame.color[window][visible] = piece.color[visible]
    there[visible] = np.nan_to_num(bare * (1 - heights / above))[visible]
    ids[visible], scene.unsure[window][visible] = label, piece.unsure[visible]
    return True
