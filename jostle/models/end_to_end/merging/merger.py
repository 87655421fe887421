"""Decide for each region whether to keep it, drop it, or join it to a neighbour.

A cell sees only so far, so the halves of a hidden box, or a hammer's head and handle, often get a
mask each. Whole regions can be compared far better than cells can.
"""

import torch
from torch import Tensor, nn

from jostle.models.end_to_end.indexing import first
from jostle.models.end_to_end.merging.regions import Regions, measure_counts

_WIDTH = 128
_PRIOR = -2.0
_IMPOSSIBLE = -1e4


class Merger(nn.Module):
    """While its predictors' weights are 0, as they are at first, it changes nothing."""

    def __init__(self, features: int) -> None:
        super().__init__()
        alone, paired = measure_counts(features)
        self.own = nn.Linear(alone, _WIDTH)
        self.other = nn.Linear(alone, _WIDTH, bias=False)
        self.pair = nn.Linear(paired, _WIDTH, bias=False)
        self.compare = nn.Sequential(nn.ReLU(), nn.Linear(_WIDTH, _WIDTH // 2), nn.ReLU())
        self.inspect = nn.Sequential(nn.Linear(alone, _WIDTH // 2), nn.ReLU())
        self.join_predictor = nn.Linear(_WIDTH // 2, 1)
        self.drop_predictor = nn.Linear(_WIDTH // 2, 1)
        for weight in (*self.join_predictor.parameters(), *self.drop_predictor.parameters()):
            nn.init.zeros_(weight)

    def forward(self, regions: Regions) -> Tensor:
        """Give the (R, 2 + N) logits of each region's `choices`."""
        alone, paired, neighbours = regions
        pairs = self.own(alone)[:, None] + self.other(alone)[neighbours] + self.pair(paired)
        join = self.join_predictor(self.compare(pairs))[..., 0] + _PRIOR
        drop = self.drop_predictor(self.inspect(alone)) + _PRIOR
        return torch.cat([0 * drop, drop, torch.where(neighbours > 0, join, _IMPOSSIBLE)], dim=1)

    def wholes(self, regions: Regions) -> Tensor:
        """Give, for each region, the largest piece of its object, or 0 if it is no object."""
        parents = choices(regions).gather(1, self(regions).argmax(dim=1, keepdim=True))[:, 0]
        parents = parents * ~first(parents)
        # A region joins only a larger one, so a sliver between two objects cannot unite them.
        for _ in range(3):
            parents = parents[parents]
        return parents


def choices(regions: Regions) -> Tensor:
    """A region can belong to itself, to the background, or to one of its neighbours."""
    own = torch.arange(regions.neighbours.shape[0], device=regions.neighbours.device)[:, None]
    return torch.cat([own, 0 * own, regions.neighbours], dim=1)
