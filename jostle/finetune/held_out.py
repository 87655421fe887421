"""Score segmenters on the objects of held-out episodes that motion or a grasp confirmed.

Labels begin as the current model's guesses. Where the robot did nothing to check a guess, a model
that repeats it would score better than one that corrects it.
"""

from collections.abc import Sequence

import numpy as np

from jostle.core.arrays import LabelImage, Mask
from jostle.core.segmenter import Segmenter
from jostle.storage.store import Store
from jostle.vision.masks import shares, with_mostly_covered
from jostle.vision.measures import Scores, mean_scores, score

_FRAMES_AN_EPISODE = 12


def episode_scores(store: Store, name: str, segmenters: Sequence[Segmenter]) -> list[Scores]:
    """Each segmenter's mean over some frames. Empty if no object in them is confirmed."""
    count = len(store.record(name).frame_names)
    chosen = np.unique(np.linspace(0, count - 1, _FRAMES_AN_EPISODE).round().astype(int)).tolist()
    labels = store.read_labels(name, frames=chosen)
    guessed = [instance.id for instance in labels.instances if instance.confirmed is False]
    rows = []
    for frame, ids, unsure in zip(
        store.read_frames(name, chosen), labels.ids, labels.unsure, strict=True
    ):
        unsure = with_mostly_covered(unsure, ids)
        unjudged = unsure | np.isin(ids, guessed)
        if (confirmed := ids * ~unjudged).any():
            guesses = (segmenter.segment(frame).labels for segmenter in segmenters)
            rows.append([score(_judged(each, unsure, unjudged), confirmed) for each in guesses])
    return [mean_scores(column) for column in zip(*rows, strict=True)]


def _judged(guess: LabelImage, unsure: Mask, unjudged: Mask) -> LabelImage:
    """A mask that spills from a confirmed object onto a sure one is wrong there: they parted."""
    guess = guess * ~unsure * (shares(guess, unsure) < 0.9)[guess]
    return guess * (shares(guess, unjudged) <= 0.5)[guess]
