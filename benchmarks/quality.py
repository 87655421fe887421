"""How good labels are, and how well they know it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from benchmarks.common import triple
from jostle.core.arrays import Array, LabelImage
from jostle.core.episode import EpisodeLabels
from jostle.finetune.judges.clips import MATCH_IOU
from jostle.vision.masks import overlaps, present, shares
from jostle.vision.metrics import Scores, mean_scores, score

_BINS = 10


@dataclass
class Quality:
    """Over the frames of some episodes. An instance is one id in one frame."""

    frames: list[Scores] = field(default_factory=list)
    objects: int = 0
    trusted: int = 0
    """Instances with under half of their pixels unsure."""
    trusted_matches: int = 0
    trusted_merges: int = 0
    """Of those matches, the ones whose sure pixels also hold most of a second true object."""
    tracks: int = 0
    """True objects, each counted once an episode."""
    kept_tracks: int = 0
    """Those that one id matches over the whole episode."""
    rated: list[tuple[float, bool]] = field(default_factory=list)
    """Each instance's confidence, and whether it matches a true object."""

    @classmethod
    def of(cls, ids: Array, truth: Array, unsure: Array | None = None) -> Self:
        """Of one episode. All are (T, H, W)."""
        result = cls(list(map(score, ids, truth, strict=True)))
        masks = np.zeros(ids.shape, bool) if unsure is None else unsure
        for ours, true, mask in zip(ids, truth, masks, strict=True):
            trusted = ((shares(ours, mask) < 0.5) & (np.bincount(ours.ravel()) > 0))[1:]
            result.objects += np.count_nonzero(np.unique(true))
            result.trusted += trusted.sum()
            result.trusted_matches += matches(ours, true)[trusted].sum()
            merged = (matches(ours, true).any(axis=1) & merges(ours, true, mask))[trusted]
            result.trusted_merges += merged.sum()
        result.tracks = np.count_nonzero(np.unique(truth))
        result.kept_tracks = matches(ids, truth).sum()
        return result

    @classmethod
    def of_labels(cls, labels: EpisodeLabels, truth: Array) -> Self:
        result = cls.of(labels.ids, truth, labels.unsure)
        confidence = {each.id: each.confidence for each in labels.instances}
        for ours, true in zip(labels.ids, truth, strict=True):
            matched = matches(ours, true).any(axis=1)
            result.rated += [(confidence[label], matched[label - 1]) for label in present(ours)]
        return result

    def reliability(self) -> Array:
        """Give the mean confidence, share right and number of the instances in each tenth."""
        rated = np.array(self.rated, float)
        bins = np.minimum(rated[:, 0] * _BINS, _BINS - 1).astype(int)
        return np.array([[*rated[bins == b].mean(axis=0), sum(bins == b)] for b in np.unique(bins)])

    @property
    def calibration_error(self) -> float:
        confidence, right, counts = self.reliability().T
        return float(np.average(np.abs(confidence - right), weights=counts))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(value + vars(other)[name] for name, value in vars(self).items()))

    @property
    def right(self) -> int:
        """A large object that has swallowed a small one still matches, but is not right."""
        return self.trusted_matches - self.trusted_merges

    @property
    def precision(self) -> float:
        return 100 * self.right / max(self.trusted, 1)

    @property
    def cover(self) -> float:
        return 100 * self.right / self.objects

    @property
    def scores(self) -> Scores:
        return mean_scores(self.frames)

    def __str__(self) -> str:
        return triple(self.scores)

    def details(self) -> str:
        return (
            f"{self} over {len(self.frames)} frames; "
            f"{self.precision:.1f}% of trusted instances are right, "
            f"and they cover {self.cover:.1f}% of the objects; "
            f"one id holds for {self.kept_tracks} of {self.tracks} objects"
        ) + (f"; calibration error {self.calibration_error:.3f}" if self.rated else "")


def matches(ours: LabelImage, true: LabelImage) -> Array:
    """`[i - 1, j - 1]`: have our i and the true j an IoU of 0.75? No row or column has two."""
    counts = overlaps(ours, true)
    sizes = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0)
    return ((counts > 0) & (counts >= MATCH_IOU * (sizes - counts)))[1:, 1:]


def merges(ours: LabelImage, true: LabelImage, unsure: Array) -> Array:
    """`[i - 1]`: do the sure pixels of our i hold over half of each of two true objects?"""
    sure = overlaps(ours, np.where(unsure, 0, true))[1:, 1:]
    sizes = np.bincount(true.ravel())[1 : sure.shape[1] + 1]
    return (2 * sure > sizes).sum(axis=1) > 1
