"""The OCID and OSD benchmarks' metrics: Overlap, Boundary and %75, from 0 to 100."""

import math
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from jostle.core.arrays import LabelImage, Mask
from jostle.vision.masks import bounding_boxes, disk, overlaps, renumbered


@dataclass(frozen=True)
class Scores:
    overlap_p: float
    overlap_r: float
    overlap_f: float
    boundary_p: float
    boundary_r: float
    boundary_f: float
    pct75: float

    @property
    def summary(self) -> float:
        """The summary is the mean of Overlap F, Boundary F and %75."""
        return (self.overlap_f + self.boundary_f + self.pct75) / 3

    def as_dict(self) -> dict[str, float]:
        return asdict(self)

    def __str__(self) -> str:
        return (
            f"Overlap F {self.overlap_f:.1f}, Boundary F {self.boundary_f:.1f}, "
            f"%75 {self.pct75:.1f}"
        )


def mean_scores(scores: Iterable[Scores]) -> Scores:
    """A set's score is the mean of its images' values, F included."""
    return Scores(*np.mean([astuple(score) for score in scores], axis=0).tolist())


def score(predicted: LabelImage, true: LabelImage) -> Scores:
    """Match objects one-to-one for the greatest total F, and score the matches."""
    predicted, true = renumbered(predicted), renumbered(true)
    if not predicted.any() or not true.any():
        precision, recall = 100.0 * (not predicted.any()), 100.0 * (not true.any())
        both = min(precision, recall)
        return Scores(precision, recall, both, precision, recall, both, both)

    counts = overlaps(predicted, true)
    shared = counts[1:, 1:]
    predicted_areas, true_areas = counts[1:].sum(axis=1), counts[:, 1:].sum(axis=0)
    pair_f = 2 * shared / (predicted_areas[:, None] + true_areas)
    rows, columns = linear_sum_assignment(pair_f, maximize=True)
    matched = shared[rows, columns].sum()

    radius = math.ceil(0.003 * math.hypot(*true.shape))
    predicted_boxes, true_boxes = bounding_boxes(predicted), bounding_boxes(true)
    near = np.zeros(2)
    for row, column in zip(rows + 1, columns + 1, strict=True):
        box = _joined(predicted_boxes[row], true_boxes[column])
        ours, theirs = _outline(predicted[box] == row), _outline(true[box] == column)
        near += _count_near(ours, theirs, radius), _count_near(theirs, ours, radius)
    lengths = _outline_length(predicted, predicted_boxes), _outline_length(true, true_boxes)
    return Scores(
        *_with_f(matched / predicted_areas.sum(), matched / true_areas.sum()),
        *_with_f(*(near / np.maximum(lengths, 1))),
        pct75=float(100 * (pair_f[rows, columns] > 0.75).sum() / len(true_areas)),
    )


def _with_f(precision: float, recall: float) -> tuple[float, float, float]:
    f = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return float(100 * precision), float(100 * recall), float(100 * f)


def _joined(a: tuple[slice, ...], b: tuple[slice, ...]) -> tuple[slice, ...]:
    """Make a box around two boxes, with room for the outlines."""
    return tuple(
        slice(max(min(x.start, y.start) - 1, 0), max(x.stop, y.stop) + 1)
        for x, y in zip(a, b, strict=True)
    )


def _outline(mask: Mask) -> Mask:
    """Mask the pixels that differ from their right, lower or lower-right neighbour."""
    padded = np.pad(mask, ((0, 1), (0, 1)), mode="edge")
    return (mask ^ padded[:-1, 1:]) | (mask ^ padded[1:, :-1]) | (mask ^ padded[1:, 1:])


def _outline_length(labels: LabelImage, boxes: dict[int, tuple[slice, slice]]) -> int:
    masks = (labels[_joined(box, box)] == label for label, box in boxes.items())
    return sum(int(_outline(mask).sum()) for mask in masks)


def _count_near(mask: Mask, other: Mask, radius: int) -> int:
    return int(cv2.dilate(other.astype(np.uint8), disk(radius).astype(np.uint8))[mask].sum())
