"""The zoom-in stage: each of the first pass's masks is segmented again, from closer up."""

from collections.abc import Callable, Sequence

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.vision.masks import shares
from jostle.vision.points import Window, crop_frame, window_around

SIDE = {"small": 128, "paper": 224}
"""The zoom-in stage's input is a square with this side."""
PADDING = 0.25
"""A mask's box is padded by this share of its longer side."""
_MAX_ENLARGED = 2
_BATCH_SIZE = 8


def zoom_window(box: Window, shape: tuple[int, ...], side: int, padding: float = PADDING) -> Window:
    """Place a square around the box, as far as the image allows, for an input `side` wide."""
    longer = max(part.stop - part.start for part in box)
    wanted = max(round(longer * (1 + 2 * padding)), side // _MAX_ENLARGED)

    def widened(part: slice, end: int) -> slice:
        first = max(min((part.start + part.stop - wanted) // 2, end - wanted), 0)
        return slice(first, min(first + wanted, end))

    return widened(box[0], shape[0]), widened(box[1], shape[1])


def zoomed(
    closer: Callable[[Sequence[Frame], Sequence[float]], list[Segmentation]],
    side: int,
    frame: Frame,
    first: Segmentation,
    scale: float,
) -> Segmentation:
    """Refine `first`, found at `scale`. Surer segments half inside a mask of it replace that.

    `closer` segments crops, each resized by its scale to this side.
    """
    masks = [first.labels == label for label in range(1, len(first.scores) + 1)]
    windows = [zoom_window(window_around(mask, 0), mask.shape, side) for mask in masks]
    crops = [crop_frame(frame, window) for window in windows]
    scales = [side / max(crop.depth.shape) for crop in crops]
    seen = []
    for start in range(0, len(crops), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        seen += closer(crops[batch], scales[batch])
    segments, unseen = [], []
    for index, (mask, window, second) in enumerate(zip(masks, windows, seen, strict=True)):
        inside = np.flatnonzero(shares(second.labels, mask[window])[1:] >= 0.5)
        whole = window, mask[window], first.scores[index]
        if not len(inside):
            unseen.append(whole)
        elif second.scores[inside].min() < first.scores[index]:
            segments.append(whole)  # With less of the scene to go by, it is apt to cut objects.
        elif len(inside) == 1 and scales[index] < scale:
            segments.append(whole)  # Both stages agree, and the first saw it more sharply.
        else:
            segments += [(window, second.labels == i + 1, second.scores[i]) for i in inside]

    def distance(segment: tuple[Window, Array, float]) -> float:
        depths = frame.depth[segment[0]][segment[1]]
        return float(depths.sum() / max(np.count_nonzero(depths), 1))

    ordered = unseen + sorted(segments, key=distance, reverse=True)
    labels = np.zeros_like(first.labels)
    for label, (window, mask, _) in enumerate(ordered, start=1):
        labels[window][mask] = label
    # What nearer segments have mostly painted over was a second sighting of one of them.
    areas = np.array([0, *(mask.sum() for _, mask, _ in ordered)])
    left = np.bincount(labels.ravel(), minlength=len(areas)) > areas / 2
    return Segmentation(labels, np.array([score for *_, score in ordered])).only(left[1:])
