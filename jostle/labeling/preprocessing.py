"""Preprocessing: stabilise and segment an episode's frames, and add what the segmenter missed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from jostle.core.arrays import LabelImage, Mask
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.labeling.background_model import Backdrop, unchanged_under
from jostle.tracking.foreground import blind, occupied
from jostle.tracking.stabilization import Steadier, working_frame
from jostle.tracking.view import View
from jostle.vision.masks import area_scale, connected, dilate, erode, shares, without_small
from jostle.vision.on_table import OnTable
from jostle.vision.points import resize_exact
from jostle.vision.table import Table, with_table

_COVERING = 0.93
_VOID_PX = 16


@dataclass(frozen=True, eq=False)
class Shot:
    """A usable frame, at no more than 640x480's pixels."""

    index: int
    """Its place in the episode."""
    frame: Frame
    table: Table
    detections: LabelImage
    foreground: Mask
    strange: Mask
    """Where the table does not look as it usually does, though nothing was found there."""

    def void(self) -> Mask:
        """Holes in the depth that are so wide that an object could lie in them unnoticed."""
        holes = self.frame.depth == 0
        wide = connected(dilate(erode(holes, _VOID_PX), _VOID_PX + 3))
        return np.isin(wide, wide[erode(holes & ~self.foreground, _VOID_PX)])

    def view(self) -> View:
        return View.of(self.frame, self.table, self.detections, self.foreground)


def shots(frames: Sequence[Frame], segmenter: Segmenter, least_px: int) -> Iterator[Shot]:
    """Detections of under `least_px` at 640x480 are ignored."""
    frames = list(map(with_table, frames))
    clear, segmenter = _uncovered(frames), OnTable(segmenter)
    by_brightness = sorted(clear, key=lambda index: frames[index].color[::8, ::8].mean())
    steadier, steadied = Steadier(working_frame(frames[by_brightness[len(clear) // 2]])), []
    for index in clear:
        if found := steadier.steady(working_frame(frames[index])):
            steadied.append((index, *found))
    for table, same_pose in groupby(steadied, key=lambda each: each[2]):
        seen = [(index, small, segmenter.segment(frames[index])) for index, small, _ in same_pose]
        # Where the plane is no table, the objects that were missed would be sure background.
        if all(each.doubt for *_, each in seen):
            continue
        indices, smalls, answers = zip(*seen, strict=True)
        detections = [resize_exact(each.labels, smalls[0].depth.shape) for each in answers]
        least = least_px * area_scale(smalls[0].depth.shape)
        detections = [without_small(labels, least) for labels in detections]
        masks = _foregrounds(smalls, table, detections)
        for index, frame, labels, each in zip(indices, smalls, detections, masks, strict=True):
            yield Shot(index, frame, table, labels, *each)


def _uncovered(frames: Sequence[Frame]) -> list[int]:
    """All but the frames in which most of the view is far nearer than it usually is."""
    depths = np.ma.masked_equal([frame.depth[::8, ::8] for frame in frames], 0)
    usual = np.quantile(depths.filled(0), 0.5, axis=0, method="higher")
    nearer = (depths < _COVERING * usual).mean(axis=(1, 2)).filled(0)
    return [i for i, share in enumerate(nearer) if share < 0.6 or share == nearer.min()]


def _foregrounds(
    frames: Sequence[Frame], table: Table, detections: Sequence[LabelImage]
) -> Iterator[tuple[Mask, Mask]]:
    """For each frame of one camera pose, its foreground and what is strange in it."""
    covered = [occupied(frame, table, each) for frame, each in zip(frames, detections, strict=True)]
    backdrop, flickers, more = Backdrop.of(frames, covered, table), [], False
    for index, frame in enumerate(frames):
        holes = blind(frame, backdrop.top)
        flickers.append(unchanged_under(holes, frame, frames[max(index - 1, 0) : index + 2]))
        unseen = (holes & ~flickers[-1]) | backdrop.flat(frame, covered[index])
        unseen |= backdrop.floors(frame, covered[index])
        covered[index] |= unseen
        more |= bool(unseen.any())
    if more:
        backdrop = Backdrop.of(frames, covered, table)
    for frame, mask, flicker in zip(frames, covered, flickers, strict=True):
        unlike = backdrop.unlike(frame)
        foreground = _with_attached(mask, unlike)
        yield foreground, dilate(erode((unlike | flicker | backdrop.enclosed) & ~foreground, 2), 2)


def _with_attached(covered: Mask, unlike: Mask) -> Mask:
    """With the rims and thin parts that only colour shows, and without specks."""
    regions = connected(covered | unlike)
    return without_small(regions * (shares(regions, covered) > 0.4)[regions], 40) > 0
