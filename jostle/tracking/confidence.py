"""Judge each finished mask beside the rest of its tracklet: is it an object, and is it right?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jostle.core.arrays import Array
from jostle.tracking.linking import Links
from jostle.tracking.regions import LOG_AREA


class Masks(NamedTuple):
    """Each array has a row for each region of each key frame, in their order."""

    frames: Array
    tracklets: Array
    features: Array


def masks_of(features: Sequence[Array], links: Sequence[Links]) -> Masks:
    """Add to the regions' own features, one array a frame, how each fits into its tracklet."""
    frames = np.repeat(np.arange(len(links)), [len(each.tracklets) for each in links])
    tracklets, linked = map(np.concatenate, zip(*links, strict=True))
    own = np.concatenate(features)
    order = np.argsort(tracklets, kind="stable")
    goes_on = np.diff(tracklets[order]) == 0
    earlier, later = order[:-1][goes_on], order[1:][goes_on]
    context = np.zeros((len(own), 6), np.float32)
    growth = own[later, LOG_AREA] - own[earlier, LOG_AREA]
    context[later, :2] = np.column_stack([linked[later], growth])
    context[earlier, 2:4] = np.column_stack([linked[later], -growth])
    lengths = np.bincount(tracklets)[tracklets]
    context[:, 4] = lengths / len(links)
    context[:, 5] = own[:, LOG_AREA] - np.bincount(tracklets, own[:, LOG_AREA])[tracklets] / lengths
    return Masks(frames, tracklets, np.hstack([own, context]))
