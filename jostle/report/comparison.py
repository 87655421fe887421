"""An old and a new model's masks on the same frames, which neither was trained on."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.progress import Progress
from jostle.report import pictures
from jostle.storage.store import Store, skipping_damage
from jostle.vision.drawing import draw_labels
from jostle.vision.masks import overlaps, present, renumbered
from jostle.vision.metrics import score
from jostle.vision.points import window_around
from jostle.vision.table import with_table

_EPISODES, _MAX_FRAMES = 12, 4


@dataclass(frozen=True)
class Compared:
    episode: str
    frame: str
    agreement: float
    pictures: list[tuple[str, int]]
    """These show the old model's masks, the new one's and the labels, with their object counts."""


def compare(store: Store, old: str, new: str, progress: Progress) -> list[Compared]:
    """Return the frames on which two models differ most, whichever is right; one an episode."""
    if not (names := store.usable("validation")[-_EPISODES:]):
        return []
    from jostle.models.segmenter import NetworkSegmenter

    segmenters, found = [NetworkSegmenter.load(store.models.folder(n)) for n in (old, new)], []
    for done, name in enumerate(names, start=1):
        with skipping_damage():
            frame_names = store.record(name).frame_names
            indices = sorted({0, len(frame_names) // 3, 2 * len(frame_names) // 3})
            frames = list(map(with_table, store.read_frames(name, indices)))
            guesses = [[each.segment(frame).labels for each in segmenters] for frame in frames]
            agreements = [score(*pair).summary for pair in guesses]
            at = int(np.argmin(agreements))
            labels = store.read_labels(name, frames=[indices[at]])
            drawn = _drawn(frames[at].color, guesses[at], labels.ids[0], labels.unsure[0])
            found.append(Compared(name, frame_names[indices[at]], agreements[at], drawn))
        progress("comparing models", done / len(names))
    return sorted(found, key=lambda each: each.agreement)[:_MAX_FRAMES]


def _drawn(
    color: Array, guesses: list[LabelImage], ids: LabelImage, unsure: Mask
) -> list[tuple[str, int]]:
    """Draw each set of masks, cropped to the objects, in the colours of the matching labels."""
    ids = renumbered(ids)
    anything = (ids > 0) | (guesses[0] > 0) | (guesses[1] > 0)
    window = window_around(anything if anything.any() else ~anything, max(ids.shape) // 25)
    layers = [*((_with_matching_ids(guess, ids), None) for guess in guesses), (ids, unsure[window])]
    return [
        (pictures.photo(draw_labels(color[window], each[window], hatched)), len(present(each)))
        for each, hatched in layers
    ]


def _with_matching_ids(guess: LabelImage, ids: LabelImage) -> LabelImage:
    shared = overlaps(guess, ids)[1:, 1:]
    names = np.arange(len(shared) + 1) + ids.max()
    names[0] = 0
    for ours, theirs in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
        if shared[ours, theirs]:
            names[ours + 1] = theirs + 1
    return names.astype(np.uint16)[guess]
