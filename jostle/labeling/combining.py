"""One frame's labels: which object from the tracks, where its edges are from the detections."""

from collections.abc import Sequence

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage

_PART_SHARE = 0.15
"""A track that claims less of a detection than this is taken to be spilling over its edge."""
_CLAIMED_SHARE = 0.3


def combine(probabilities: Array, detections: LabelImage) -> LabelImage:
    """Ids from 1 to N for (N, h, w) track probabilities. Unclaimed detections get 0."""
    ids = np.zeros_like(detections)
    full = np.stack([cv2.resize(each, detections.shape[::-1]) for each in probabilities])
    for label in np.unique(detections[detections > 0]):
        mask = detections == label
        claims = full[:, mask]
        owners = claims.argmax(axis=0)[claims.max(axis=0) > 127]
        if len(owners) < _CLAIMED_SHARE * mask.sum():
            continue
        won = np.bincount(owners, minlength=len(full))
        # A small object merged into a large one claims little of it, but lies wholly within it.
        within = won / np.maximum((full > 127).sum(axis=(1, 2)), 1)
        parts = np.flatnonzero(
            (won >= _PART_SHARE * len(owners)) | (within > 0.6) | (won == won.max())
        )
        ids[mask] = 1 + parts[claims[parts].argmax(axis=0)]
    return ids


def name_leftovers(ids: Array, detections: Sequence[LabelImage]) -> set[int]:
    """Give new ids, in place, to the detections that have none, and return those ids.

    One that stays where it was keeps its id.
    """
    first = fresh = int(ids.max()) + 1
    for frame, labels in enumerate(detections):
        for label in np.unique(labels[(labels > 0) & (ids[frame] == 0)]):
            mask = labels == label
            before = np.bincount(ids[max(frame - 1, 0)][mask])
            if before.argmax() >= first and before.argmax() not in ids[frame]:
                ids[frame][mask] = before.argmax()
            else:
                ids[frame][mask] = fresh
                fresh += 1
    return set(range(first, fresh))
