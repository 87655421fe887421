"""What one held-out episode shows of each of several segmenters.

Labels begin as the current model's guesses, and their faults are a candidate's lessons. So
agreement with them is only one of three metrics, and never the one that wins a promotion.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from jostle.core.arrays import LabelImage, Mask
from jostle.core.segmenter import Segmenter
from jostle.core.sequences import spread
from jostle.finetune.data.copy_paste import PasteFrame
from jostle.finetune.gate.change_masks import ChangeMasks
from jostle.finetune.gate.new_piles import new_piles
from jostle.storage.reading import LabeledEpisode
from jostle.storage.store import Store
from jostle.vision.masks import shares, with_mostly_covered
from jostle.vision.metrics import Scores, score
from jostle.vision.on_table import OnTable
from jostle.vision.table import with_table

_FRAMES_AN_EPISODE = 12


@dataclass(frozen=True)
class EpisodeScores:
    """One segmenter's scores on an episode are in lists, each empty if nothing measures it."""

    piles: list[Scores]
    """These scores are on each new pile of the objects that were seen to move."""
    frames: list[Scores]
    """These are on each frame that has a confirmed object, against the labels of those objects."""
    moves: list[float]
    """For each frame next to a move, so many pixels contradict its masks, per 100 that moved."""


class HeldOut:
    def __init__(self, store: Store, name: str) -> None:
        episode = LabeledEpisode.open(store, name)
        chosen = spread(episode.distinct(), _FRAMES_AN_EPISODE)
        self._frames = [with_table(episode.stored.frame(index)) for index in chosen]
        self._labels = store.read_labels(name, episode.version, chosen)
        self._guessed = [each.id for each in self._labels.instances if each.confirmed is False]
        self._seed = zlib.crc32(name.encode())
        self._moves = [
            (this, move)
            for pair in pairwise(range(len(self._frames)))
            for this, other in (pair, pair[::-1])
            if (move := ChangeMasks.between(self._frames[this], self._frames[other])).vacated.any()
        ]

    def evidence(self, segmenters: Sequence[Segmenter], piles: int) -> list[EpisodeScores]:
        """Score each of the segmenters, all on the same piles."""
        found = [EpisodeScores([], *self._on_own_frames(each)) for each in segmenters]
        for pile in self.piles(piles):
            frame = with_table(pile.frame)
            for segmenter, evidence in zip(segmenters, found, strict=True):
                masks = segmenter.segment(frame).labels
                # What else stands in the cell has no truth.
                masks = masks * (shares(masks, pile.ids > 0) > 0)[masks]
                evidence.piles.append(score(masks, pile.ids))
        return found

    def piles(self, count: int) -> Iterator[PasteFrame]:
        ids, unsure = self._labels.ids, self._labels.unsure
        movers = {label for this, move in self._moves for label in move.movers(ids[this])}
        views = list(filter(None, map(PasteFrame.of, self._frames, ids, unsure, strict=True)))
        rng = np.random.default_rng(self._seed)
        return islice(new_piles(views, movers.difference(self._guessed), rng), count)

    def _on_own_frames(self, segmenter: Segmenter) -> tuple[list[Scores], list[float]]:
        # The labels hold only what is on the table.
        masks = [OnTable(segmenter).segment(frame).labels for frame in self._frames]
        scores = map(self._agreement, masks, self._labels.ids, self._labels.unsure, strict=True)
        wrong = [move.contradictions(masks[this]) for this, move in self._moves]
        # As shares of the usual move, so that a few pixels of a small one weigh little.
        usual = np.mean([move.moved.sum() for _, move in self._moves] or [1])
        return list(filter(None, scores)), [100 * each / usual for each in wrong]

    def _agreement(self, masks: LabelImage, ids: LabelImage, unsure: Mask) -> Scores | None:
        """A mask that spills from a confirmed object onto a sure one is wrong: they parted."""
        unsure = with_mostly_covered(unsure, ids)
        unjudged = unsure | np.isin(ids, self._guessed)
        if not (confirmed := ids * ~unjudged).any():
            return None
        masks = masks * ~unsure * (shares(masks, unsure) < 0.9)[masks]
        return score(masks * (shares(masks, unjudged) <= 0.5)[masks], confirmed)
