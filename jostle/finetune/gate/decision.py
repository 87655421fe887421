"""From the evidence of held-out episodes to a yes or no."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from jostle.core.wording import counted
from jostle.finetune.gate.held_out import EpisodeScores
from jostle.finetune.settings import GateSettings

_STANDARD_ERRORS = 2
_MIN_CORRELATION = 0.05
"""The gains on two piles of the same objects are taken to correlate at least this much, however
alike a few episodes may seem. Models that are as good as each other show about 0.03."""
_MAX_LABELS_LOSS = 3.0
_MAX_NEW_CONTRADICTIONS = 3.0


@dataclass(frozen=True)
class Comparison:
    """A comparison is the candidate's scores less a rival's."""

    gain: float
    """The gain is in points, on the new piles."""
    margin: float
    """Chance seldom gives a model that is no better a gain above this margin."""
    piles: int
    episodes: int
    """This many episodes gave those piles."""
    faults: tuple[str, ...]
    """These say where the candidate is worse on the episodes' own frames."""

    @classmethod
    def of(cls, pairs: Sequence[tuple[EpisodeScores, EpisodeScores]]) -> Self:
        """Compare the candidate's scores with the rival's, given a pair for each episode."""
        gains = [
            [new.summary - old.summary for new, old in zip(ours.piles, theirs.piles, strict=True)]
            for ours, theirs in pairs
            if ours.piles
        ]
        faults = []
        agreement = [
            a.summary - b.summary for x, y in pairs for a, b in zip(x.frames, y.frames, strict=True)
        ]
        if agreement and not (loss := -np.mean(agreement)) <= _MAX_LABELS_LOSS:
            faults.append(f"it lost {loss:.1f} on the confirmed objects where they lay")
        contradictions = [a - b for x, y in pairs for a, b in zip(x.moves, y.moves, strict=True)]
        if contradictions and not np.mean(contradictions) <= _MAX_NEW_CONTRADICTIONS:
            faults.append("its masks agree less with what moved")
        return cls(*_gain_and_margin(gains), sum(map(len, gains)), len(gains), tuple(faults))

    def decide(self, faults: Sequence[str], settings: GateSettings) -> tuple[bool, str]:
        """Say whether the candidate wins, and why. `faults` are the other checks that it failed."""
        if not self.piles:
            return False, (
                "there is nothing to judge by: no held-out episode has two confirmed objects "
                "that were each seen to move while another lay still"
            )
        found = (
            f"{self.gain:+.1f} points (noise {self.margin:.1f}) on {self.piles} new piles from "
            f"{counted(self.episodes, 'held-out episode')}"
        )
        if not self.gain - self.margin > settings.least_gain:
            return False, f"{found} is no clear gain"
        if faults := [*self.faults, *faults]:
            return False, f"{found}, but {' and '.join(faults)}"
        return True, found


def _gain_and_margin(gains: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Piles of one episode share its objects, so more of them cannot make up for few episodes."""
    if not gains:
        return 0.0, 0.0
    every, means = np.concatenate(gains), [np.mean(each) for each in gains]
    within = np.mean([np.var(each, ddof=1) for each in gains])
    assumed = within * (_MIN_CORRELATION / len(gains) + 1 / len(every))
    seen = np.var(means, ddof=1) / len(gains) if len(gains) > 2 else 0
    return float(np.mean(means)), _STANDARD_ERRORS * float(max(assumed, seen)) ** 0.5
