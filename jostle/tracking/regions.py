"""Cut one frame into regions that each show one object, and measure how sure each cut is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from jostle.core.arrays import Array, Mask
from jostle.core.transforms import apply
from jostle.models.judges.graph_judge import GraphJudge
from jostle.models.judges.network import Judges
from jostle.tracking.clustering import cluster
from jostle.tracking.cores import Cores
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.rigid_motion import ransac_motion
from jostle.tracking.sighting import Sighting
from jostle.tracking.trajectories import Landing, trace
from jostle.vision.masks import renumbered

LOG_AREA = 0
"""This column of a region's features is the logarithm of its area."""


@dataclass(frozen=True, eq=False)
class Regions:
    """Arrays by region have a row 0, for the background."""

    landings: dict[int, Landing]
    labels: Array
    """Each superpixel is in this region."""
    parts: Array
    """Each superpixel is in this part of its region, which is surely of one object."""
    objectness: Array
    """Each superpixel shows an object with this probability."""
    rivals: Array
    """`[r, s]` is the probability that the two regions show one object."""
    strain: Array
    """Two cores of each region show two objects with this probability, on average."""

    @classmethod
    def judged(cls, cores: Cores, judge: GraphJudge) -> Self:
        objects, same, _ = judge.probabilities(cores.graph)
        objects = np.maximum(objects, cores.standing)
        pairs, inside = cores.graph.pairs.numpy(), objects > 1 / 2
        weights = cores.weights * inside[pairs].all(axis=0)

        def clustered(chosen: Mask, threshold: float) -> Array:
            found = cluster(cores.areas, pairs[:, chosen], same[chosen], weights[chosen], threshold)
            return renumbered((1 + found) * inside).astype(int)

        labels = clustered(weights > 0, 1 / 2)
        one, other = labels[pairs]
        parts = clustered((weights > 0) & (one == other), 1 - PARAMETERS.doubtful_probability)
        sums, totals = np.zeros((2, *[labels.max(initial=0) + 1] * 2))
        np.add.at(sums, (one, other), same * weights)
        np.add.at(totals, (one, other), weights)
        rivals = (sums + sums.T) / np.maximum(totals + totals.T, np.finfo(float).eps)
        strain = (1 - rivals.diagonal()) * (totals.diagonal() > 0)
        np.fill_diagonal(rivals, 0)
        labels, parts, objects = map(cores.by_superpixel, (labels, parts, objects))
        objectness = np.where(cores.labels > 0, objects, cores.objectness)
        return cls(cores.landings, labels, parts, objectness, rivals, strain)

    @property
    def sighting(self) -> Sighting:
        return self.landings[0].sighting

    @cached_property
    def areas(self) -> Array:
        return np.bincount(self.labels, self.sighting.areas).clip(1)

    @cached_property
    def _weights(self) -> sparse.csr_array:
        shares = self.sighting.areas / self.areas[self.labels]
        return sparse.csr_array((shares, (self.labels, np.arange(len(shares)))))

    def mean(self, values: Array) -> Array:
        """Average (P, ...) values over each region, by area."""
        return self._weights @ values

    def shares(self, labels: Array, weights: Array | float = 1.0, count: int = 0) -> Array:
        """`[r, l]` is the share of region `r` whose superpixels have the label `l`."""
        count = max(count, labels.max() + 1)
        keys, rows = self.labels * count + labels, len(self.areas)
        sums = np.bincount(keys, self.sighting.areas * weights, rows * count)
        return sums.reshape(rows, count) / self.areas[:, None]

    def moves_as_one(self) -> Mask:
        """Say which regions surely go on to the next frame, and far enough, as rigid bodies."""
        moved, then = np.zeros(len(self.areas), bool), self.landings.get(1)
        if then is None:
            return moved
        farthest = np.max(
            [each.travel for offset, each in self.landings.items() if offset > 0], axis=0
        )
        going = (farthest > 1) & (
            then.travel > PARAMETERS.min_depth_tolerance_m / PARAMETERS.length_unit_m
        )
        shares = self.mean(going * then.reliability)
        # Where the camera moved and nothing stayed, its motion may be what was misjudged.
        if np.array_equal(then.camera, np.eye(4)) or (shares[1:] < 1 / 2).any():
            for region in np.flatnonzero(shares[1:] > 1 / 2) + 1:
                here, there = (
                    each.points[self.labels == region] for each in (self.landings[0], then)
                )
                gaps = apply(ransac_motion(here, there, planar=False), here) - there
                moved[region] = np.median(np.linalg.norm(gaps, axis=1)) < PARAMETERS.ransac_inlier_m
        return moved

    def contacts(self) -> Array:
        """Give the region that each shares the most seams with, or 0 if it touches none."""
        counts = np.zeros((len(self.areas),) * 2)
        np.add.at(counts, tuple(self.labels[self.sighting.seams].T), 1)
        counts += counts.T
        np.fill_diagonal(counts, 0)
        counts[:, 0] = 1  # One seam may be a stray pixel.
        return counts.argmax(axis=1)

    def features(self) -> Array:
        """Give (R, F) features for the judge of masks. With the graphs' states, it overfits."""
        own, labels, areas = self.sighting, self.labels, self.areas
        count, stakes = len(areas), np.sqrt((areas / areas[:, None]).clip(max=1))
        rivalry = self.rivals.max(axis=1), (self.rivals * stakes).max(axis=1)
        near = sparse.csr_array(self._weights @ own.neighbours > 0)
        cut = labels[own.seams]
        outline = np.expm1(own.seam_features[:, 0]) * (cut[:, 0] != cut[:, 1])
        agreement = np.array([self._agreement(each) for each in self.landings.values()])
        scalars = [
            np.log(areas / PARAMETERS.min_piece_px),
            np.log1p(np.bincount(cut.ravel(), outline.repeat(2), count) / np.sqrt(areas)),
            np.bincount(cut.ravel(), (outline * cut.all(axis=1)).repeat(2), count) / np.sqrt(areas),
            self.mean(self.objectness),
            self.mean(np.mean([each.reliability for each in self.landings.values()], axis=0)),
            self.mean(
                np.max(
                    [each.exactness * np.log1p(each.travel) for each in self.landings.values()],
                    axis=0,
                )
            ),
            self.mean(own.detections > 0),
            np.log1p(near @ (own.areas * self.objectness * (labels == 0)) / areas),
            *np.sqrt(rivalry),
            np.sqrt(self.strain.clip(0)),
            self.shares(self.parts).max(axis=1),
            np.isin(np.arange(count), labels[own.at_border]),
            *(agreement[0], agreement.mean(axis=0), agreement.min(axis=0), agreement.max(axis=0)),
            np.full(count, 1 / min(len(agreement), len(PARAMETERS.offsets))),
        ]
        return np.column_stack(scalars).astype(np.float32)

    def _agreement(self, landing: Landing) -> Array:
        """Rate, like an IoU, how well each region lands on one detection."""
        there = landing.sighting
        sizes = np.bincount(there.detections, there.areas).clip(1)
        shares = self.shares(there.detections[landing.nodes] * ~landing.hidden, count=len(sizes))
        fit = shares * np.minimum(shares * self.areas[:, None] / sizes, 1)
        return fit[:, 1:].max(axis=1, initial=0)


def cut(frames: Sequence[KeyFrame], place: int, judges: Judges) -> Regions:
    """Cut the key frame at this place into regions, by the evidence of all the frames."""
    return Regions.judged(Cores.judged(trace(frames, place), judges.affinity), judges.merge)
