"""Von Mises-Fisher mean shift: clustering on the unit hypersphere."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class Modes(NamedTuple):
    """The modes are where the seeds ended, densest first."""

    centres: Tensor
    """The centres are (B, S, D) unit vectors."""
    mass: Tensor
    """The (B, S) mass is the kernel's sum over the points."""
    tightness: Tensor
    """The (B, S) tightness is the length of the points' weighted mean."""
    to_denser: Tensor
    """These (B, S) cosines are to the nearest denser mode, and 0 for the densest."""


@torch.no_grad()
def mean_shift(points: Tensor, seeds: int, kappa: float, iterations: int) -> Modes:
    """Find the modes of (B, P, D) unit vectors, from farthest-point seeds."""
    images = torch.arange(len(points), device=points.device)
    nearest = torch.full_like(points[..., 0], -1.0)
    chosen = []
    for _ in range(seeds):
        chosen.append(points[images, nearest.argmin(dim=1)])
        nearest = torch.maximum(nearest, (chosen[-1][:, None] @ points.mT)[:, 0])
    centres = torch.stack(chosen, dim=1)
    for _ in range(iterations):
        weights = torch.exp(kappa * (centres @ points.mT - 1))
        total = weights @ points
        centres = F.normalize(total, dim=-1)
    mass = weights.sum(dim=-1)
    tightness = total.norm(dim=-1) / mass
    order = images[:, None], mass.argsort(dim=1, descending=True, stable=True)
    centres = centres[order]
    to_denser = (centres @ centres.mT).tril(-1).amax(dim=-1)
    return Modes(centres, mass[order], tightness[order], to_denser)
