"""Pinned scores. A change that moves one, up or down, must change its figure too."""

import pytest

from jostle.vision.metrics import mean_scores


def pinned(figures, points=1):
    return pytest.approx(figures, abs=points)


def mean_triple(scores):
    """The means of Overlap F, Boundary F and %75 over the frames' scores."""
    mean = mean_scores(scores)
    return mean.overlap_f, mean.boundary_f, mean.pct75
