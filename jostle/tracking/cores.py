"""Cluster the superpixels that surely show one object into cores, and make a graph of those.

A pair of superpixels says little, and says it noisily. Whole cores can be compared far better,
however far apart they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.distance import cdist

from jostle.core.arrays import Array
from jostle.models.judges.graph_judge import Graph, GraphJudge
from jostle.tracking.clustering import cluster
from jostle.tracking.evidence import STRAIN, Evidence, gather, witness_offsets
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.trajectories import Landing
from jostle.tracking.view import color_distances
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
        graph = _graph(landings, nodes, found, evidence, np.column_stack([objects, states]), same)
        return cls(landings, labels, objectness, np.bincount(found, areas, 1)[1:], graph)

    @property
    def weights(self) -> Array:
        """An edge has a say by the smaller of its cores."""
        return 1 + self.areas[self.graph.pairs.numpy()].min(axis=0) / PARAMETERS.cell_px**2

    def by_superpixel(self, values: Array) -> Array:
        """Give each superpixel the row of its core, or zeros."""
        return np.insert(values, 0, 0, axis=0)[self.labels]


def _graph(
    landings: dict[int, Landing],
    nodes: Array,
    labels: Array,
    evidence: Evidence,
    states: Array,
    same: Array,
) -> Graph:
    own, count, index = landings[0].sighting, labels.max(initial=0), np.arange(len(labels))
    members = sparse.csr_array((own.areas[nodes], (labels, index)), (count + 1, len(labels)))[1:]
    areas = members.sum(axis=1)

    def mean(values: Array) -> Array:
        sums = members @ values.reshape(len(values), np.prod(values.shape[1:], dtype=int))
        return (sums / areas[:, None]).reshape(count, *values.shape[1:])

    places, colors = mean(evidence.points[:, 0].numpy()), mean(own.colors[nodes])
    distances, sizes = cdist(places, places), np.log(areas / PARAMETERS.min_piece_px)
    pairs, seams = _pairs(labels, evidence, same, np.where(sizes > 0, distances, np.inf))
    shades = (np.log1p(each / own.color_noise) for each in color_distances(*colors[pairs]))
    share = seams[:, -1] / np.sqrt(areas[pairs].min(axis=0))
    edges = [seams[:, :-1], np.log1p(seams[:, -1]), np.log1p(share), *shades]
    edges += [np.log1p(distances[*pairs]), *np.sort(sizes[pairs], axis=0)]

    # Any few pairs of superpixels, one of each core, speak for the two cores.
    draws = np.random.default_rng(0).random((*pairs.shape, PARAMETERS.samples))
    picks = members.indptr[pairs, None] + draws * np.diff(members.indptr)[pairs, None]
    drawn = torch.from_numpy(members.indices[picks.astype(int)].astype(int))
    heard = evidence.of_pairs(drawn.mT.flatten(1)).unflatten(1, draws.shape[:0:-1]).contiguous()
    shared = torch.from_numpy(_shared_motion(landings, nodes, mean, pairs))
    heard = torch.cat([heard.mean(dim=1), heard.amin(dim=1), heard.amax(dim=1), shared], dim=-1)

    detected = own.detections[nodes]
    detections = mean(np.eye(detected.max(initial=0) + 1)[detected])
    features = [mean(evidence.nodes.numpy()), mean(states), sizes, detections.max(axis=1)]
    witnesses = mean(evidence.witnesses.numpy()).swapaxes(0, 1)
    floats = np.column_stack(features), witnesses, np.column_stack(edges)
    alone, witnessed, paired = (torch.tensor(each, dtype=torch.float32) for each in floats)
    homes = torch.from_numpy(detections.argmax(axis=1))
    return Graph(alone, witnessed, homes, torch.from_numpy(pairs), paired, heard)


def _shared_motion(
    landings: dict[int, Landing], nodes: Array, mean: Callable[[Array], Array], pairs: Array
) -> Array:
    """Give (S, M, F) features of the steps up to each witness, from the best motion for both cores.

    They say how much worse it fits than a motion for each, and how much better than staying. Plain
    things fit many motions, so two halves of one may choose two, and yet have one in common.
    """
    found = {0: np.zeros((2, 2, pairs.shape[1]), np.float32)}
    for offset, landing in landings.items():
        if landing.passage:
            last = landings[nearer := offset - int(np.sign(offset))]
            weights = (last.reliability * ~last.hidden)[nodes, None]
            sums = mean(np.hstack([landing.passage.costs[last.nodes[nodes]] * weights, weights]))
            costs, trust = (
                (sums[:, :-1] / (sums[:, -1:] + np.finfo(float).eps))[pairs],
                sums[pairs, -1],
            )
            regret = (costs - costs.min(axis=-1, keepdims=True)).max(axis=0).min(axis=-1)
            gain = (costs[..., :1] - costs).min(axis=0).max(axis=-1)
            step = np.array([regret, gain]) * trust.min(axis=0) / PARAMETERS.good_fit_cost
            found[offset] = np.array([np.maximum(found[nearer][0], step), found[nearer][1] + step])
    chosen = np.log1p([found[offset] for offset in witness_offsets(landings)], dtype=np.float32)
    return chosen.reshape(len(chosen), 4, pairs.shape[1]).mT


def _pairs(labels: Array, evidence: Evidence, same: Array, distances: Array) -> tuple[Array, Array]:
    """Give the (2, M) cores to compare, with the means and the number of the edges between them."""
    count = len(distances)
    one, other = np.sort(labels[evidence.pairs.numpy()] - 1, axis=0)
    crossing = (one >= 0) & (one != other)
    nearest = np.argsort(distances, axis=1)[:, : PARAMETERS.near_cores + 1]
    rows, ranks = np.nonzero(np.isfinite(np.take_along_axis(distances, nearest, axis=1)))
    low, high = np.sort([rows, nearest[rows, ranks]], axis=0)
    near = (low * count + high)[(low != high) & np.isfinite(distances[rows, rows])]
    keys, joins = np.unique(np.append((one * count + other)[crossing], near), return_inverse=True)
    powers = [same**power for power in (1, 2, 8)]
    values = np.column_stack([evidence.edges.numpy(), *powers, np.ones((len(same), 2))])[crossing]
    sums = np.zeros((len(keys), values.shape[1]))
    np.add.at(sums, joins[: len(values)], values)
    sums[:, :-1] /= np.maximum(sums[:, -1:], 1)
    return np.array(np.divmod(keys, max(count, 1))), sums
