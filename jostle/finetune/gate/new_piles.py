"""Pile an episode's objects anew on its own bare table, so that whose each pixel is, is known."""

from collections.abc import Collection, Iterator, Sequence

import cv2
import numpy as np

from jostle.finetune.data.copy_paste import PasteFrame, cut_out, middle_of, paste_near
from jostle.vision.masks import at_border, dilate
from jostle.vision.points import window_around

_FRINGE_PX = 4
"""Within this many pixels of a label, colour or depth may still be the object's."""
_MAX_OBJECTS = 8
_ON_TABLE = 0.015
"""A pixel shows the table if its depth is within this share of the plane's."""


def new_piles(
    views: Sequence[PasteFrame], objects: Collection[int], rng: np.random.Generator
) -> Iterator[PasteFrame]:
    """Yield piles without end, unless fewer than two of these ids can be cut out of the views."""
    sources = {label: found for label in sorted(objects) if (found := _clearest(views, label))}
    if len(sources) < 2:
        return
    table = _cleared(views)
    middle = np.mean([middle_of(each[0].boxes[label]) for label, each in sources.items()], axis=0)
    while True:
        pile, spots = table.copy(), [middle.tolist()]
        for label in rng.permutation(list(sources))[:_MAX_OBJECTS].tolist():
            source = sources[label][rng.integers(len(sources[label]))]
            number = int(pile.ids.max()) + 1
            if paste_near(pile, number, cut_out(source, label, rng), spots, rng):
                spots.append(middle_of(window_around(pile.ids == number, 0)))
        yield pile


def _clearest(views: Sequence[PasteFrame], label: int) -> list[PasteFrame]:
    """Pick the views in which the object lies alone or, failing those, the one that shows most."""
    whole = [view for view in views if label in view.boxes and label not in at_border(view.ids, 1)]
    alone = [view for view in whole if _lies_alone(view, label)]
    return alone or sorted(whole, key=lambda view: (view.ids == label).sum())[-1:]


def _lies_alone(view: PasteFrame, label: int) -> bool:
    ids = view.ids[window_around(view.ids == label, _FRINGE_PX)]
    return bool(np.isin(ids[dilate(ids == label, _FRINGE_PX)], (0, label)).all())


def _cleared(views: Sequence[PasteFrame]) -> PasteFrame:
    """Take each pixel from a view that shows the table there, and inpaint what none shows."""
    table = views[-1].copy()
    color, depth = table.frame.color, table.frame.depth
    hidden = dilate(table.ids > 0, _FRINGE_PX)
    bare = table.bare_depth(np.s_[0 : depth.shape[0], 0 : depth.shape[1]])
    for view in views:
        # An arm has no id either, and a camera that has moved sees the table elsewhere.
        level = np.abs(view.frame.depth - bare) < _ON_TABLE * bare
        visible = hidden & level & ~dilate(view.ids > 0, _FRINGE_PX)
        color[visible], depth[visible] = view.frame.color[visible], view.frame.depth[visible]
        hidden &= ~visible
    color[:] = cv2.inpaint(color, hidden.astype(np.uint8), 3, cv2.INPAINT_TELEA)
    depth[hidden] = bare[hidden]
    table.ids[:], table.unsure[:] = 0, False
    return table
