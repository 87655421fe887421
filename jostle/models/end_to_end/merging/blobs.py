"""Regions as weighted Gaussians, in the image or in space."""

from typing import NamedTuple

import torch
from torch import Tensor


def moments(points: Tensor, weights: Tensor) -> Tensor:
    """Give the terms of (P, D) points whose means over a region make its blob."""
    weighted = points * weights
    products = [weighted * each for each in points.split(1, dim=1)]
    return torch.cat([weights, weighted, *products], dim=1)


class Blobs(NamedTuple):
    mass: Tensor
    mean: Tensor
    covariance: Tensor

    @classmethod
    def of(cls, means: Tensor, counts: Tensor, axes: int, least_variance: float) -> Blobs:
        """Take the means of `moments` over regions of so many points."""
        weight = means[:, :1] + 1e-6
        mean, products = (means[:, 1:] / weight).split([axes, axes * axes], dim=1)
        covariance = products.unflatten(1, (axes, axes)) - _outer(mean)
        floor = least_variance * torch.eye(axes, device=mean.device)
        return cls(weight * counts + 1e-3, mean, covariance + floor)

    def at(self, index: Tensor) -> Blobs:
        return Blobs(*(each[index] for each in self))


def compared(small: Blobs, large: Blobs) -> Tensor:
    """Two pieces of one body have the same cross-section, and make a compact blob together."""
    offset = large.mean - small.mean
    length = offset.norm(dim=-1, keepdim=True) + 1e-4
    share = (small.mass / (small.mass + large.mass))[..., None]
    joint = share * small.covariance + (1 - share) * large.covariance
    joint = joint + share * (1 - share) * _outer(offset)
    along = _outer(offset / length)
    across = torch.eye(offset.shape[-1], device=offset.device) - along
    covariances = torch.stack([small.covariance, large.covariance])
    lengths, sections = trace(covariances @ along), across @ covariances @ across
    widths = trace(sections)
    unlike = (sections[0] - sections[1]).flatten(-2).norm(dim=-1, keepdim=True) / widths.sum(dim=0)
    skews = (across @ covariances @ along).flatten(-2).norm(dim=-1, keepdim=True)
    measures = (
        2 * (bulk(joint) - bulk(covariances)).tanh(),
        (length / lengths.sqrt()).log() - 1,
        (widths / lengths).log() / 2,
        widths.log() / 2 + 1,
        2 * skews / (lengths * widths).sqrt(),
    )
    ratio = (widths[0] / widths[1]).log().abs().tanh()
    both = torch.cat(measures, dim=-1).clamp(-4, 4)
    return torch.cat([both[0], both[1], 3 * unlike, 2 * ratio, 4 * share[..., 0]], dim=-1)


def variances(covariances: Tensor) -> Tensor:
    identity = torch.eye(covariances.shape[-1], device=covariances.device)
    return (covariances * identity).sum(dim=-1).clamp(min=1e-6)


def trace(covariances: Tensor) -> Tensor:
    return variances(covariances).sum(dim=-1, keepdim=True)


def bulk(covariances: Tensor) -> Tensor:
    """Give the logarithm of each Gaussian's area or volume, but for a constant."""
    return torch.linalg.det(covariances).clamp(min=1e-12).log()[..., None] / 2


def _outer(vectors: Tensor) -> Tensor:
    return vectors[..., None] * vectors[..., None, :]
