"""Cluster the superpixels that surely show one object into cores, and make a graph of those.

A pair of superpixels says little, and says it noisily. Whole cores can be compared far better,
however far apart they are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.models.judges.graph_judge import Graph, GraphJudge
from jostle.tracking.clustering import cluster
from jostle.tracking.core_graph import core_graph
from jostle.tracking.evidence import STRAIN, gather
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.trajectories import Landing
from jostle.vision.masks import renumbered


@dataclass(frozen=True, eq=False)
class Cores:
    landings: dict[int, Landing]
    labels: Array
    """Each superpixel is in this core, from 1, or in 0 if it is background."""
    objectness: Array
    """Each superpixel shows an object with this probability."""
    areas: Array
    graph: Graph
    """Node `i` is core `i + 1`."""

    @classmethod
    def judged(cls, landings: dict[int, Landing], judge: GraphJudge) -> Self:
        own, (nodes, evidence) = landings[0].sighting, gather(landings)
        objects, same, states = judge.probabilities(fine := evidence.graph())
        objects = np.maximum(objects, own.standing[nodes])
        # No core spans a seam that has slipped. The merge judge says whether that is noise.
        firm = same / (1 + fine.edge_evidence[..., STRAIN].amax(dim=0).numpy() ** 2)
        pairs, inside = evidence.pairs.numpy(), objects > PARAMETERS.doubtful_probability
        both, areas = inside[pairs].all(axis=0), own.areas[nodes]
        found = cluster(
            areas, pairs[:, both], firm[both], np.ones(both.sum()), PARAMETERS.core_probability
        )
        found = renumbered((1 + found) * inside).astype(int)
        labels, objectness = np.zeros(len(own.areas), int), np.zeros(len(own.areas), np.float32)
        labels[nodes], objectness[nodes] = found, objects
        graph = core_graph(
            landings, nodes, found, evidence, np.column_stack([objects, states]), same
        )
        return cls(landings, labels, objectness, np.bincount(found, areas, 1)[1:], graph)

    @property
    def weights(self) -> Array:
        """An edge has a say by the smaller of its cores."""
        return 1 + self.areas[self.graph.pairs.numpy()].min(axis=0) / PARAMETERS.cell_px**2

    @property
    def standing(self) -> Mask:
        """Most of each of these cores is detected, and stands free on the support."""
        own = self.landings[0].sighting
        return np.bincount(self.labels, own.areas * own.standing)[1:] > self.areas / 2

    def by_superpixel(self, values: Array) -> Array:
        """Give each superpixel the row of its core, or zeros."""
        return np.insert(values, 0, 0, axis=0)[self.labels]
