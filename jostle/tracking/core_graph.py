"""Sum up the evidence on superpixels as a graph of their cores."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.distance import cdist

from jostle.core.arrays import Array
from jostle.models.judges.graph_judge import Graph
from jostle.tracking.evidence import Evidence, witness_offsets
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.trajectories import Landing
from jostle.tracking.view import color_distances


def core_graph(
    landings: dict[int, Landing],
    nodes: Array,
    labels: Array,
    evidence: Evidence,
    states: Array,
    same: Array,
) -> Graph:
    """The superpixels `nodes` are in the cores `labels`, from 1.

    The affinity judge gave them these `states`, and gave their pairs the probabilities `same`.
    """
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
