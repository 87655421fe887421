"""The layers that the judges share."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from jostle.core.arrays import Array


def mlp(*widths: int) -> nn.Sequential:
    """Make linear layers with a ReLU between each two."""
    layers = (layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU(True)))
    return nn.Sequential(*list(layers)[:-1])


def group_mean(values: Tensor, groups: Tensor, weights: Tensor) -> Tensor:
    """Give each of (N, C) values the mean over its group, by (N, 1) weights."""
    both = torch.cat([values * weights, weights], dim=1)
    sums = both.new_zeros(len(groups.bincount()), both.shape[1]).index_add(0, groups, both)
    return (sums[:, :-1] / (sums[:, -1:] + 0.01)).index_select(0, groups)


class SetJudge(nn.Module):
    """It rates each member of a set beside the others, as Deep Sets does (Zaheer et al., 2017)."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.encode, self.decide = mlp(inputs, width, width), mlp(2 * width, width, outputs)

    def forward(self, features: Tensor, groups: Tensor) -> Tensor:
        """Take (N, F) features and the set that each belongs to, and give (N, outputs) logits."""
        own = self.encode(features)
        context = group_mean(own, groups, own.new_ones(len(own), 1))
        return self.decide(torch.cat([own, context], dim=1))

    @torch.no_grad()
    def probabilities(self, features: Array, groups: Array) -> Array:
        return self(torch.from_numpy(features), torch.from_numpy(groups)).sigmoid().numpy()
