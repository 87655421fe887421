"""Carry each tracklet's seed through the whole episode, and choose the tracks that are objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.labeling.tracklets import Tracklet
from jostle.models.xmem.propagator import Propagator

_SAME_MASK_IOU = 0.8
_TAKEN_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Track:
    """One guess at an object, in every frame."""

    probability: Array
    """(T, H, W) uint8, out of 255."""
    agreement: Array
    """(T,): its IoU with the detection that is most like it."""


def best_iou(mask: Mask, labels: LabelImage) -> float:
    areas = np.bincount(labels.ravel())
    shared = np.bincount(labels[mask], minlength=len(areas))
    return float((shared / np.maximum(areas + mask.sum() - shared, 1))[1:].max(initial=0))


def propagate_seeds(
    tracklets: Sequence[Tracklet],
    detections: Sequence[LabelImage],
    propagator: Propagator,
    most: int,
) -> list[Track]:
    """One XMem run a tracklet, but none for a seed that an earlier run has already reached."""
    tracks: list[Track] = []
    for tracklet in tracklets:
        frame, label = tracklet.seed
        seed = detections[frame] == label
        as_labels = seed.astype(np.uint8)
        if any(
            best_iou(track.probability[frame] > 127, as_labels) > _SAME_MASK_IOU for track in tracks
        ):
            continue
        probability = propagator.propagate(frame, seed[None])[:, 0]
        agreement = np.array(list(map(best_iou, probability > 127, detections)))
        tracks.append(Track(probability, agreement))
        if len(tracks) == most:
            break
    return tracks


def choose_tracks(tracks: Sequence[Track]) -> list[Track]:
    """Those that the detections bear out best, leaving out any whose pixels are already taken."""
    chosen: list[Track] = []
    taken: Array = np.zeros((), bool)
    for track in sorted(tracks, key=lambda track: -(track.agreement**2).sum()):
        masks = track.probability > 127
        if (masks & taken).sum() < _TAKEN_SHARE * masks.sum():
            chosen.append(track)
            taken = taken | masks
    return chosen
