"""Small segments ("scraps"), which are too slight to be objects on their own evidence."""

import numpy as np

from jostle.core.arrays import Mask
from jostle.tracking.clustering import Grouping

SMALL_PX = 500
"""Motion is not judged well on fewer pixels: a thin rod fits many ways."""
_LEAST_UNDETECTED_PX = 250


def find_noise(grouping: Grouping) -> set[int]:
    """What the segmenter did not see, and is small or shows only once: a hole in the depth, say."""
    spans = np.bincount(grouping.seen.group, None, len(grouping.groups))
    slight = (grouping.peaks() <= _LEAST_UNDETECTED_PX) | (spans == 1)
    return set(np.flatnonzero(slight & (grouping.detected() <= 0.3) & (spans > 0)).tolist())


def absorb_scraps(grouping: Grouping, ignored: Mask) -> Mask:
    """A small or undetected group joins its likeliest neighbour, such as a shaft its handle.

    That is a guess. Returns the patches that it concerns. Both masks are by name.
    """
    evidence, peaks, detected = grouping.evidence(), grouping.peaks(), grouping.detected()
    order = np.argsort(peaks[evidence.pairs], axis=1, kind="stable")
    small, large = np.take_along_axis(evidence.pairs, order, 1).T
    benefit = np.maximum(
        7.5 * ((peaks[small] < SMALL_PX) & (evidence.as_one > -0.5)), 1.5 * (detected[small] < 0.4)
    )
    odds = evidence.kinship + benefit
    able = (benefit > 0) & (odds > 0) & (evidence.seam > 1) & ~ignored[small] & ~ignored[large]
    ranked = np.flatnonzero(able)[np.argsort((odds + np.log1p(evidence.seam))[able], kind="stable")]
    hosts = dict(zip(small[ranked].tolist(), large[ranked].tolist(), strict=True))
    guessed = np.isin(grouping.groups, list(hosts))
    grouping.unite_pairs(list(hosts.items()))
    return guessed
