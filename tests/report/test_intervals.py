"""The intervals, against SciPy's own tests and against draws whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from jostle.report.intervals import Mean, Proportion


def test_a_mean_has_students_interval_and_a_share_of_lone_tries_wilsons():
    values = [3, -4, 9, 12, 0, 7, 5]
    mean, wanted = Mean.of(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean.value - mean.margin, mean.value + mean.margin) == pytest.approx(wanted)
    share = Proportion.of([[True]] * 70 + [[False]] * 30)
    wanted = stats.binomtest(70, 100).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(wanted)


@pytest.mark.parametrize("episodes", [2, 6, 20])
def test_equal_models_seldom_get_a_verdict(episodes):
    """Even if one is nearly always a little better, and now and then misses an object."""
    rng, shape = np.random.default_rng(0), (500, episodes)
    for draws in (rng.normal(0, 5, shape), 1 - 10 * (rng.random(shape) < 0.1)):
        verdicts = [Mean.of(each).verdict for each in draws.tolist()]
        assert verdicts.count("better") + verdicts.count("worse") <= 0.07 * len(verdicts)


def test_the_episodes_that_it_asks_for_are_enough_and_not_far_too_many():
    needed = Mean(3, 6, 8, 0.05).episodes_needed
    draws = np.random.default_rng(0).normal(3, 6, (500, needed)).tolist()
    assert 0.75 < np.mean([Mean.of(each).verdict == "better" for each in draws]) < 0.88


def test_a_share_allows_for_tries_that_go_together():
    rng = np.random.default_rng(0)
    nights = rng.random((200, 10, 20)) < rng.beta(1.4, 0.6, (200, 10, 1))
    shares = [Proportion.of(each) for each in nights.tolist()]
    assert np.mean([each.low < 0.7 < each.high for each in shares]) > 0.92
