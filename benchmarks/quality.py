"""How good labels are, and how well they know it."""

from dataclasses import dataclass, field

import numpy as np

from benchmarks.common import triple
from jostle.core.arrays import Array, LabelImage
from jostle.vision.masks import overlaps, shares
from jostle.vision.measures import Scores, mean_scores, score

_MATCH = 0.75


@dataclass
class Quality:
    """Over the frames of the episodes added. An instance is one id in one frame."""

    frames: list[Scores] = field(default_factory=list)
    objects: int = 0
    trusted: int = 0
    """Instances with under half of their pixels unsure."""
    trusted_matches: int = 0
    tracks: int = 0
    """True objects, each counted once an episode."""
    kept_tracks: int = 0
    """Those that one id matches over the whole episode."""

    def add(self, ids: Array, truth: Array, unsure: Array | None = None) -> None:
        """All are (T, H, W)."""
        self.frames += map(score, ids, truth)
        masks = np.zeros(ids.shape, bool) if unsure is None else unsure
        for ours, true, mask in zip(ids, truth, masks, strict=True):
            trusted = ((shares(ours, mask) < 0.5) & (np.bincount(ours.ravel()) > 0))[1:]
            self.objects += np.count_nonzero(np.unique(true))
            self.trusted += trusted.sum()
            self.trusted_matches += matches(ours, true)[trusted].sum()
        self.tracks += np.count_nonzero(np.unique(truth))
        self.kept_tracks += matches(ids, truth).sum()

    @property
    def scores(self) -> Scores:
        return mean_scores(self.frames)

    def __str__(self) -> str:
        return triple(self.scores)

    def details(self) -> str:
        return (
            f"{self} over {len(self.frames)} frames; "
            f"{self.trusted_matches / max(self.trusted, 1):.1%} of trusted instances are right, "
            f"and they cover {self.trusted_matches / self.objects:.1%} of the objects; "
            f"one id holds for {self.kept_tracks} of {self.tracks} objects"
        )


def matches(ours: LabelImage, true: LabelImage) -> Array:
    """`[i - 1, j - 1]`: is the F of our i and the true j above 0.75? No row or column has two."""
    counts = overlaps(ours, true)
    sizes = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0)
    return (2 * counts > _MATCH * sizes)[1:, 1:]
