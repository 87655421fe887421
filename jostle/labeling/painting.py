"""Paint each frame's ids and unsure pixels, at the frame's own size."""

from collections.abc import Iterator, Sequence

import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.labeling.boundary_refinement import snapped
from jostle.labeling.drafts import Draft
from jostle.labeling.repeats import Original, warped
from jostle.labeling.shots import Shots
from jostle.labeling.verdicts import Verdicts
from jostle.vision.masks import area_scale, dilate, shares
from jostle.vision.points import resize_exact


def paint(
    shots: Shots, drafts: Sequence[Draft], verdicts: Verdicts, min_px: int
) -> Iterator[tuple[LabelImage, Mask]]:
    """Labels of under `min_px`, at 640x480, are unsure."""
    episode, original = shots.episode, None
    shape = episode.frames[0].depth.shape
    for index, source in enumerate(shots.sources):
        if source is None:
            yield np.zeros(shape, np.uint16), np.ones(shape, bool)
            continue
        if shots.keys[source] == index:
            ids, unsure = _painted(drafts[source], verdicts.ids[source], verdicts.unsure[source])
            if shape != ids.shape:
                ids, unsure = _enlarged(ids, unsure, episode.frames[index].color)
            unsure, original = _with_specks_and_rims(ids, unsure, min_px), None
            own = ids, unsure
        else:
            original = original or Original(episode.frames[shots.keys[source]])
            flow = original.flow_from(episode.frames[index])
            assert flow is not None
            own = warped(ids, flow), warped(unsure.astype(np.uint8), flow) > 0
        if episode.robot_masks is not None:
            free = ~episode.robot_masks[index]
            own = own[0] * free, own[1] & free
        yield own


def _painted(draft: Draft, ids: Array, unsure: Mask) -> tuple[LabelImage, Mask]:
    regions = draft.image()
    return np.pad(ids, 1).take(regions), np.pad(unsure, 1, constant_values=(0, 1)).take(regions)


def _enlarged(ids: LabelImage, unsure: Mask, color: Array) -> tuple[LabelImage, Mask]:
    doubted, shape = shares(ids, unsure) > 1 / 2, color.shape[:2]
    large = snapped(resize_exact(ids, shape), color)
    return large, np.where(large > 0, doubted[large], resize_exact(unsure, shape))


def _with_specks_and_rims(ids: LabelImage, unsure: Mask, min_px: int) -> Mask:
    scale = area_scale(ids.shape)
    small = np.bincount(ids.ravel()) < min_px * scale
    small[0] = False
    unsure = unsure | small.take(ids)
    return unsure | (dilate(unsure, round(2 * scale ** (1 / 2))) & (ids == 0))
