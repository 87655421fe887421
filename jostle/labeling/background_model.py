"""A background model: the bare table as a fixed camera sees it, and what colour shows on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.tracking.view import color_distance
from jostle.vision.masks import connected, dilate, erode, shares, without_small
from jostle.vision.table import Table

_SAMPLES = 9
_DARKEST_SHADOW, _BRIGHTEST = 0.4, 1.25
_UNLIKE = 22.0
"""In levels of 255."""
_LEAST_FLAT_PX = 200


@dataclass(frozen=True, eq=False)
class Backdrop:
    top: Mask
    """Where the table top is in the image, seen or hidden."""
    color: Array
    """(H, W, 3) uint8: its usual colour, guessed from around where it never shows."""
    plain: Array
    """The same without any mark or print."""
    unsteady: Mask
    """Where its colour has changed at some time, with nothing raised there."""
    enclosed: Mask
    """What only ever shows within an object's outline, and is unlike the table around: it may be
    a print on the table, or the floor of a bowl."""

    @classmethod
    def of(cls, frames: Sequence[Frame], covered: Sequence[Mask], table: Table) -> Self:
        """From frames of one camera pose, and what is known to cover the table in each."""
        picks = np.unique(np.linspace(0, len(frames) - 1, _SAMPLES).round().astype(int))
        colors = np.stack([_smooth(frames[index].color) for index in picks])
        shown = np.stack([~dilate(covered[index], 4) for index in picks])
        outer = np.stack([~_hulls(covered[index]) for index in picks]) & shown
        ever_outer = np.logical_or.reduce(outer)
        shown = np.where(ever_outer, outer, shown)
        brightness = np.where(shown, colors[..., 1].astype(np.int16), 256)
        # The upper median, since a shadow only darkens.
        middle = np.take_along_axis(brightness.argsort(axis=0), shown.sum(axis=0)[None] // 2, 0)
        usual = np.take_along_axis(colors, middle[..., None], 0)[0]
        usual = _filled(usual, np.logical_or.reduce(shown))
        enclosed = _differs(usual, _filled(usual, ever_outer)) & np.logical_or.reduce(shown)
        height, width = usual.shape[:2]
        plain = cv2.medianBlur(cv2.resize(usual, None, fx=1 / 8, fy=1 / 8), 25)
        unsteady = np.zeros((height, width), bool)
        for color, bare in zip(colors, shown, strict=True):
            unsteady |= bare & (cv2.absdiff(color, usual).max(axis=2) > _UNLIKE)
        plain = cv2.resize(plain, (width, height))
        return cls(_top(frames[0], table), usual, plain, unsteady, enclosed)

    def unlike(self, frame: Frame) -> Mask:
        """Pixels on the table top whose colour is not the table's, even in shadow."""
        return _differs(_smooth(frame.color), self.color) & self.top

    def floors(self, frame: Frame, covered: Mask) -> Mask:
        """Enclosed places that have the colour of the object around them."""
        places = dilate(erode(self.enclosed & ~covered, 2), 2)
        if not places.any():
            return places
        color, weight = _smooth(frame.color), erode(covered, 2).astype(np.float32)
        sums = cv2.blur(np.dstack([color * weight[..., None], weight]), (61, 61))[places]
        around = sums[:, :3] / (sums[:, 3:] + 1e-6)
        places[places] = color_distance(color[places].astype(np.float32), around, 2.5) < _UNLIKE
        return places

    def flat(self, frame: Frame, covered: Mask) -> Mask:
        """Marks that have moved at some time: things too thin for depth to show."""
        if (self.unsteady & self.top).sum() < _LEAST_FLAT_PX:
            return np.zeros_like(covered)
        marks = _differs(_smooth(frame.color), self.plain) & self.top & ~dilate(covered, 2)
        marks = erode(dilate(dilate(erode(marks, 2), 2), 2), 2)
        regions = without_small(connected(marks), _LEAST_FLAT_PX)
        return (shares(regions, self.unsteady) > 0.25)[regions] & (regions > 0)


def unchanged_under(holes: Mask, frame: Frame, others: Sequence[Frame]) -> Mask:
    """Holes in the depth where another frame has depth and the same colours: the sensor's own."""
    regions, found = connected(holes), np.zeros_like(holes)
    for other in others if holes.any() else ():
        same = cv2.absdiff(_smooth(frame.color), _smooth(other.color)).max(axis=2) < _UNLIKE / 2
        found |= ((shares(regions, same) > 0.9) & (shares(regions, other.depth > 0) > 0.7))[regions]
    return found & holes


def _hulls(mask: Mask) -> Mask:
    result = np.zeros(mask.shape, np.uint8)
    outlines, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    for outline in outlines:
        cv2.fillConvexPoly(result, cv2.convexHull(outline), 1)
    return result > 0


def _smooth(color: Array) -> Array:
    return cv2.GaussianBlur(color, (3, 3), 0.7)


def _differs(color: Array, table: Array) -> Mask:
    result = np.zeros(color.shape[:2], bool)
    red, green, blue = cv2.split(cv2.absdiff(color, table))
    maybe = np.maximum(np.maximum(red, green), blue) > _UNLIKE / 2
    ours, theirs = color[maybe].astype(np.float32), table[maybe].astype(np.float32)
    gain = ((ours * theirs).sum(axis=1) / ((theirs**2).sum(axis=1) + 1))[:, None]
    rest = ours - gain.clip(_DARKEST_SHADOW, _BRIGHTEST) * theirs
    result[maybe] = np.linalg.norm(rest, axis=1) > _UNLIKE
    return result


def _filled(color: Array, known: Mask) -> Array:
    small = cv2.resize(color, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_NEAREST)
    holes = cv2.resize((~known).astype(np.float32), small.shape[1::-1], None, 0, 0, cv2.INTER_AREA)
    guess = cv2.inpaint(small, dilate(holes > 0, 1).astype(np.uint8), 3, cv2.INPAINT_TELEA)
    return np.where(known[..., None], color, cv2.resize(guess, color.shape[1::-1]))


def _top(frame: Frame, table: Table) -> Mask:
    corners = apply(np.linalg.inv(table.T_table_camera), np.pad(table.outline, ((0, 0), (0, 1))))
    top = np.zeros(frame.depth.shape, np.uint8)
    corners = corners[corners[:, 2] > 0.05]
    if len(corners) >= 3:
        cv2.fillConvexPoly(top, np.rint(frame.calibration.project(corners)).astype(np.int32), 1)
    return erode(top > 0, 3)
