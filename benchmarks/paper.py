"""The labelling method of Lu et al. (RSS 2023), with its released thresholds: our baseline."""

from collections.abc import Sequence

import cv2
import numpy as np

from benchmarks.tracklets import find_tracklets, link_frames, pushed_masks
from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.episode import Episode
from jostle.core.propagator import Propagator
from jostle.vision.flow import Flow
from jostle.vision.masks import area_scale, edges, without_small
from jostle.vision.points import crop_frame, window_around
from jostle.vision.table import find_table

_MIN_DETECTION_PX = 400
_MIN_LINK_SCORE = 0.4
_MIN_LABEL_PX = 200
_MARGIN_SHARE = 0.04


def paper_labels(
    episode: Episode, detections: Sequence[LabelImage], propagator: Propagator, flow: Flow
) -> Array:
    """(T, H, W) uint16 ids: one a tracklet, of which the best owns contested pixels.

    The flow and the propagator see only the part of the frames where the objects are, so that a
    small network works at a good resolution.
    """
    shape = detections[0].shape
    ids = np.zeros((len(detections), *shape), np.uint16)
    anywhere = np.logical_or.reduce([labels > 0 for labels in detections])
    table = next(filter(None, map(find_table, episode.frames)), None)
    if table is None or not anywhere.any():
        return ids
    window = window_around(anywhere, max(round(_MARGIN_SHARE * max(shape)), 16))
    frames = [crop_frame(frame, window) for frame in episode.frames]
    eroded = [
        without_small(labels * ~edges(labels), _MIN_DETECTION_PX * area_scale(shape))[window]
        for labels in detections
    ]
    tracklets = find_tracklets(
        link_frames(frames, eroded, flow),
        pushed_masks(frames, eroded, episode.actions),
        _MIN_LINK_SCORE,
    )
    for rank, tracklet in enumerate(tracklets, start=1):
        start, label = tracklet.seed
        seed = eroded[start] == label
        for order in (range(start, -1, -1), range(start, len(frames))):
            run = propagator.propagate((frames[i] for i in order), seed[None], table.T_table_camera)
            for index, (probability,) in zip(order, run, strict=True):
                frame_ids = ids[index][window]
                frame_ids[_largest_piece(probability > 0.5) & (frame_ids == 0)] = rank
    return np.stack([without_small(labels, _MIN_LABEL_PX * area_scale(shape)) for labels in ids])


def _largest_piece(mask: Mask) -> Mask:
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    return mask if count <= 2 else pieces == 1 + np.bincount(pieces[mask])[1:].argmax()
