"""From an episode's frames to views: steadied, segmented, and with what the segmenter missed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from jostle.core.arrays import LabelImage, Mask
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.labeling.backdrop import Backdrop
from jostle.vision.masks import area_scale, grown, shares, shrunk, without_small
from jostle.vision.motion.foreground import blind, occupied
from jostle.vision.motion.steadying import Steadier, working_frame
from jostle.vision.motion.view import View
from jostle.vision.points import resize_exact
from jostle.vision.table import Table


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

    def view(self) -> View:
        return View.of(self.frame, self.table, self.detections, self.foreground)


def shots(frames: Sequence[Frame], segmenter: Segmenter, least_px: int) -> Iterator[Shot]:
    """Detections of under `least_px` at 640x480 are ignored."""
    steadier, steadied = Steadier(), []
    for index, frame in enumerate(frames):
        if found := steadier.steady(working_frame(frame)):
            steadied.append((index, *found))
    for table, same_pose in groupby(steadied, key=lambda each: each[2]):
        indices, smalls, _ = zip(*same_pose, strict=True)
        detections = [
            resize_exact(segmenter.segment(frames[index]).labels, smalls[0].depth.shape)
            for index in indices
        ]
        least = least_px * area_scale(smalls[0].depth.shape)
        detections = [without_small(labels, least) for labels in detections]
        covered = [
            occupied(frame, table, labels) for frame, labels in zip(smalls, detections, strict=True)
        ]
        backdrop = Backdrop.of(smalls, covered, table)
        unseen = [
            blind(frame, backdrop.top) | backdrop.flat(frame, mask)
            for frame, mask in zip(smalls, covered, strict=True)
        ]
        if any(mask.any() for mask in unseen):
            covered = [a | b for a, b in zip(covered, unseen, strict=True)]
            backdrop = Backdrop.of(smalls, covered, table)
        for index, frame, labels, mask in zip(indices, smalls, detections, covered, strict=True):
            unlike = backdrop.unlike(frame)
            foreground = _with_attached(mask, unlike)
            strange = grown(shrunk(unlike & ~foreground, 2), 2)
            yield Shot(index, frame, table, labels, foreground, strange)


def _with_attached(covered: Mask, unlike: Mask) -> Mask:
    """With the rims and thin parts that only colour shows, and without specks."""
    regions = cv2.connectedComponents((covered | unlike).astype(np.uint8))[1]
    return without_small(regions * (shares(regions, covered) > 0.4)[regions], 40) > 0
