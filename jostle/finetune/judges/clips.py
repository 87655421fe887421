"""What the judges of links and masks learn from: a run of frames that are cut into regions."""

import numpy as np

from jostle.core.arrays import Array
from jostle.finetune.judges.lessons import Examples
from jostle.models.judges.layers import SetJudge
from jostle.tracking.confidence import masks_of
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.linking import Endpoint, Linker, overlap, rating
from jostle.tracking.regions import Regions

MATCH_IOU = 0.75
_SCRAP_IOU = 0.2
_WHOLE = 1
"""This column of a region's answers says that it is more than a scrap."""


class Clip:
    def __init__(self, frames: list[KeyFrame], regions: list[Regions], truths: list[Array]) -> None:
        self._frames = list(zip(frames, regions, strict=True))
        found = map(_region_answers, regions, truths, strict=True)
        self._objects, self._answers = zip(*found, strict=True)

    def link_examples(self) -> list[Examples]:
        """Link the regions by the truth, and give what was asked on the way."""
        examples, linker = list[Examples](), Linker()

        def by_the_truth(features: Array, endpoints: list[Endpoint]) -> Array:
            earlier = [self._objects[each.frame][each.region - 1] for each in endpoints]
            whole = [self._answers[each.frame][each.region - 1, _WHOLE] for each in endpoints]
            same = self._objects[now][:, None] == earlier
            # A scrap of an object, or a piece of the room, goes on only as what it lies on.
            same &= (self._answers[now][:, [_WHOLE]] & whole) | (overlap(features) > 1 / 2)
            groups = np.arange(len(same)).repeat(len(endpoints))
            examples.append(
                Examples(features.reshape(len(groups), -1), groups, same.reshape(-1, 1))
            )
            return same

        for now in range(len(self._frames)):
            linker.link(*self._frames[now], by_the_truth)
        return examples

    def mask_examples(self, judge: SetJudge) -> Examples:
        """The tracklets are the link judge's own. True ones would give the answers away."""
        linker = Linker()
        links = [linker.link(frame, regions, rating(judge)) for frame, regions in self._frames]
        masks = masks_of([regions.features()[1:] for _, regions in self._frames], links)
        return Examples(masks.features, masks.tracklets, np.vstack(self._answers))


def _region_answers(regions: Regions, truth: Array) -> tuple[Array, Array]:
    """Give the object that most of each region shows, or 0, and the mask judge's answers."""
    shares = regions.mean(truth / regions.sighting.areas[:, None])[1:]
    areas, objects = regions.areas[1:], shares.argmax(axis=1)
    shared = shares.max(axis=1) * areas
    iou = shared / (areas + truth.sum(axis=0)[objects] - shared) * (objects > 0)
    return objects, np.column_stack([objects > 0, iou >= _SCRAP_IOU, iou >= MATCH_IOU])
