"""95% confidence intervals. An episode is one sample, as its frames and grasps are much alike."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy import stats

MIN_EPISODES = 6
"""With fewer, even a model that wins on every episode does so by chance over 1 time in 40."""
MAX_EPISODES = 1000
NEGLIGIBLE = 1.0
"""Models that are within this many points are alike."""
_MIN_STD = 3.0
"""Episodes are taken to differ by this many points, as when one in ten loses 10 for a missed
object. A few that are alike may only lack that one."""
_ALPHA, _POWER = 0.05, 0.8


@dataclass(frozen=True)
class Mean:
    """The mean of a score, or of a difference of scores, in points, with Student's interval."""

    value: float
    std: float
    episodes: int
    alpha: float

    @classmethod
    def of(cls, by_episode: Sequence[float], comparisons: int = 1) -> Self:
        """Average over episodes. Several `comparisons` share the 5% (Bonferroni)."""
        std = max(statistics.stdev(by_episode) if len(by_episode) > 1 else 0, _MIN_STD)
        return cls(statistics.fmean(by_episode), std, len(by_episode), _ALPHA / comparisons)

    @property
    def margin(self) -> float:
        """The margin is half of the interval. It is infinite if there are too few episodes."""
        if self.episodes < MIN_EPISODES:
            return math.inf
        quantile = float(stats.t.isf(self.alpha / 2, self.episodes - 1))
        return quantile * self.std / math.sqrt(self.episodes)

    @property
    def verdict(self) -> Literal["better", "worse", "alike"] | None:
        """The verdict on a difference is None if the evidence is too little."""
        if abs(self.value) > self.margin:
            return "better" if self.value > 0 else "worse"
        return "alike" if abs(self.value) + self.margin < NEGLIGIBLE else None

    @property
    def episodes_needed(self) -> int | None:
        """This many in all would show the difference four times in five. None if no audit could."""
        counts = np.arange(max(self.episodes + 1, MIN_EPISODES), MAX_EPISODES + 1)
        quantiles = stats.t.isf(self.alpha / 2, counts - 1) + stats.t.ppf(_POWER, counts - 1)
        enough = quantiles * self.std / np.sqrt(counts) < max(abs(self.value), NEGLIGIBLE)
        return int(counts[enough][0]) if enough.any() else None


@dataclass(frozen=True)
class Proportion:
    """The share of tries that worked, with Wilson's interval on the effective number of tries."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, by_episode: Sequence[Sequence[bool]]) -> Self:
        """Pool the episodes' tries, of which there must be at least one."""
        worked, tried = np.array([(sum(each), len(each)) for each in by_episode if each]).T
        share, episodes = float(worked.sum() / tried.sum()), len(tried)
        count = float(episodes)  # At worst, all of an episode's tries go the same way.
        z = float(stats.norm.isf(_ALPHA / 2))
        if episodes > 1 and 0 < share < 1:
            # Korn and Graubard's: from the variance between episodes, which is itself uncertain.
            variance = np.var(worked - share * tried, ddof=1) * episodes / tried.sum() ** 2
            effective = share * (1 - share) / max(variance, share * (1 - share) / tried.sum())
            count = max(count, effective * (z / stats.t.isf(_ALPHA / 2, episodes - 1)) ** 2)
        # Written out, since SciPy's takes only whole counts.
        centre = (count * share + z**2 / 2) / (count + z**2)
        margin = z * math.sqrt(count * share * (1 - share) + z**2 / 4) / (count + z**2)
        return cls(share, max(centre - margin, 0), min(centre + margin, 1))

    def is_clearly_below(self, other: Proportion) -> bool:
        """Compare with another proportion, by Newcombe's interval of their difference."""
        margin = math.hypot(self.high - self.value, other.value - other.low)
        return other.value - self.value > margin
