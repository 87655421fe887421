"""Gather what an episode shows about the superpixels of one of its frames."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from jostle.core.arrays import Array
from jostle.models.judges.graph_judge import Graph
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.sighting import DETECTION_SIZE, MEASURED, Sighting
from jostle.tracking.trajectories import Landing
from jostle.tracking.view import color_distances

RELIABLE, EXACT, HIDDEN, MOVED, UNLIKE = range(5)
"""These are the first channels of `Evidence.witnesses`."""
STRAIN = 12
"""This channel of a pair's evidence is its change of distance, as far as that can be relied on."""


class Evidence(NamedTuple):
    """It is of N superpixels and E pairs of them, from S frames: their own first."""

    nodes: Tensor
    """These (N, F) features are of their own frame."""
    witnesses: Tensor
    """These (N, S, F) features say what each frame shows where a superpixel's trajectory lands."""
    detections: Tensor
    """The trajectories land in these (N, S) detections."""
    points: Tensor
    """The trajectories pass through these (N, S, 3) points, in units of length."""
    pairs: Tensor
    """The pairs are (2, E)."""
    edges: Tensor
    """These (E, F) features are of their own frame."""

    def graph(self) -> Graph:
        own = self.nodes, self.witnesses.transpose(0, 1), self.detections[:, 0]
        return Graph(*own, self.pairs, self.edges, self.of_pairs(self.pairs))

    def of_pairs(self, pairs: Tensor) -> Tensor:
        """Give (S, E, F) features: how each frame detects a pair, and its change of distance."""
        by_node = [self.witnesses[..., : UNLIKE + 1], self.detections[..., None], self.points]
        planes = torch.cat(by_node, dim=-1).permute(2, 1, 0).contiguous()
        one, other = (
            planes.flatten(0, 1).index_select(1, end).unflatten(0, planes.shape[:2])
            for end in pairs
        )
        low, high = torch.minimum(one[:-3], other[:-3]), torch.maximum(one[:-3], other[:-3])
        both, differ = low[-1].sign(), (high[-1] - low[-1]).sign()
        together, apart = both * (1 - differ), both * differ
        distance = (one[-3:] - other[-3:]).square().sum(dim=0).sqrt()
        strain = (distance - distance[:1]).abs().log1p()
        reliable, exact = low[[RELIABLE, EXACT]] * (1 - high[HIDDEN])
        features = [
            *(low[RELIABLE], low[EXACT], high[HIDDEN], low[MOVED], high[MOVED], high[UNLIKE]),
            *(together, apart, differ - apart, reliable * together, reliable * apart),
            *(strain, reliable * strain, exact * strain, reliable * apart * strain),
            *(exact * low[MOVED] * (-4 * strain).exp(), distance.log1p()),
        ]
        return torch.stack(features).flatten(1).T.unflatten(0, strain.shape)


def witness_offsets(landings: dict[int, Landing]) -> list[int]:
    return [offset for offset in landings if abs(offset) in (0, *PARAMETERS.offsets)]


def gather(landings: dict[int, Landing]) -> tuple[Array, Evidence]:
    """Give the superpixels that may show an object, and the evidence on them."""
    own = landings[0].sighting
    offsets = witness_offsets(landings)
    chosen = [landings[offset] for offset in offsets]
    detections = np.stack(
        [each.sighting.detections[each.nodes] * (each.nodes >= 0) for each in chosen]
    )
    travel = np.stack([each.travel for each in chosen])
    reliability = np.stack([each.reliability for each in chosen])
    seen = np.stack([~each.hidden for each in chosen])
    notable = (((detections > 0) & seen) | (travel > 1) | (reliability < 1 / 2)).any(axis=0)
    # Of what is never detected and never moves, only a bump or a hole can be told from the room.
    notable |= own.islands(own.odd & (own.detections == 0)) > 0
    nodes = np.flatnonzero(notable | (own.neighbours @ (own.detections > 0) > 0))
    witnesses = np.stack([_witness(own, nodes, landings[offset], offset) for offset in offsets], 1)
    points = np.stack([each.points[nodes] for each in chosen], axis=1) / PARAMETERS.length_unit_m
    features = np.column_stack([own.features, np.isin(np.arange(len(own.areas)), own.at_border)])
    arrays = (
        features[nodes],
        witnesses,
        detections.T[nodes].astype(int),
        points,
        *_edges(own, nodes),
    )
    return nodes, Evidence(*map(torch.from_numpy, arrays))


def _witness(own: Sighting, nodes: Array, landing: Landing, offset: int) -> Array:
    there, sighting = landing.nodes[nodes], landing.sighting
    hue, brightness = color_distances(landing.gain * own.colors[nodes], sighting.colors[there])
    change = sighting.features[there] - own.features[nodes]
    features = np.zeros((len(nodes), UNLIKE + 1), np.float32)
    features[:, RELIABLE], features[:, EXACT] = landing.reliability[nodes], landing.exactness[nodes]
    features[:, HIDDEN], features[:, MOVED] = landing.hidden[nodes], np.log1p(landing.travel[nodes])
    features[:, UNLIKE] = np.log1p(hue / own.color_noise)
    more = np.broadcast_arrays(
        np.log1p(brightness / own.color_noise),
        np.arcsinh(landing.gaps[nodes]),
        there < 0,
        sighting.detections[there] > 0,
        change[:, DETECTION_SIZE],
        change[:, MEASURED],
        offset == 0,
        abs(offset) == 1,
    )
    return np.column_stack([features, *more]).astype(np.float32)


def _edges(own: Sighting, nodes: Array) -> tuple[Array, Array]:
    """Join the nodes that meet, and some that do not, so that a hidden middle parts no object."""
    rng, shape = np.random.default_rng(0), own.image.shape
    starts = np.repeat(np.flatnonzero(own.detections), PARAMETERS.far_edges)
    shifts = rng.uniform(-1, 1, (2, len(starts))) * rng.random(len(starts)) ** (1 / 2)
    places = np.divmod(own.seeds[starts], shape[1]) + (shifts * PARAMETERS.far_edge_px).astype(int)
    ends = own.image.take(np.ravel_multi_index(places, shape, mode="clip"))
    far = np.column_stack([starts, ends])[(starts != ends) & (own.detections[ends] > 0)]
    numbers = np.full(len(own.areas), -1)
    numbers[nodes] = np.arange(len(nodes))
    pairs = np.vstack([own.seams, far])
    kept = (numbers[pairs] >= 0).all(axis=1)
    seams = np.pad(own.seam_features, ((0, len(far)), (0, 0)))[kept]
    one, other = pairs[kept].T
    offsets = (own.points[one] - own.points[other]) / PARAMETERS.length_unit_m
    features = [
        seams,
        seams[:, 0] > 0,
        *(np.log1p(each / own.color_noise) for each in color_distances(*own.colors[[one, other]])),
        np.log1p(np.linalg.norm(offsets, axis=1)),
        np.log1p(np.abs(offsets[:, 2])),
        (own.detections[one] == own.detections[other]) & (own.detections[one] > 0),
        own.detections[one] != own.detections[other],
    ]
    return np.ascontiguousarray(numbers[pairs[kept]].T), np.column_stack(features).astype(
        np.float32
    )
