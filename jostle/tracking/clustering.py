"""Agglomerative clustering of a graph by average linkage, with many merges to a round."""

import numpy as np

from jostle.core.arrays import Array
from jostle.tracking.parameters import PARAMETERS


def cluster(sizes: Array, pairs: Array, same: Array, weights: Array, threshold: float) -> Array:
    """Give each node of these sizes a cluster, which is named for one of its nodes.

    `same` is the probability that each of the (2, E) pairs is of one cluster. Two clusters merge
    if that is above the threshold on a weighted average over the pairs between them.
    """
    count = len(sizes)
    labels, ends, sums, edges = np.arange(count), pairs, same * weights, weights
    while True:
        ends, sums, edges = _contracted(labels, ends, sums, edges)
        means = (sums + threshold * PARAMETERS.prior_edges / 2) / (edges + PARAMETERS.prior_edges)
        order = np.argsort(-means, kind="stable")[: np.count_nonzero(means > threshold)]
        if not len(order):
            return labels
        own, firsts = np.unique(ends.T[order], return_index=True)
        best = ends.T[order].ravel()[firsts ^ 1]
        # A cluster joins its best neighbour if it is the smaller. So no speck unites two objects.
        parents = np.arange(count)
        ranks = np.bincount(labels, sizes, count) * count + parents
        parents[own] = np.where(ranks[own] < ranks[best], best, own)
        while (parents != (roots := parents[parents])).any():
            parents = roots
        labels = parents[labels]


def _contracted(
    labels: Array, ends: Array, sums: Array, edges: Array
) -> tuple[Array, Array, Array]:
    """Give the (2, M) clusters that the (2, E) edges join, and two values summed over each join."""
    one, other = labels[ends]
    apart, count = one != other, len(labels)
    keys = (np.minimum(one, other) * (count + 1) + np.maximum(one, other))[apart]
    keys, joins = np.unique(keys, return_inverse=True)
    totals = (np.bincount(joins, each[apart]) for each in (sums, edges))
    return np.array(np.divmod(keys, count + 1)), next(totals), next(totals)
