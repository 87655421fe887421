"""A graph network over parts of one frame: which show an object, and which show the same one."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from jostle.core.arrays import Array
from jostle.models.judges.layers import group_mean, mlp


class Graph(NamedTuple):
    """A graph has N nodes and E edges. S frames bear witness to them, their own frame first."""

    nodes: Tensor
    """These (N, F) features are of the graph's own frame."""
    node_evidence: Tensor
    """These (S, N, F) features say what each frame shows where a node's trajectory lands."""
    detections: Tensor
    """Each node lies in this detection, or in 0."""
    pairs: Tensor
    """The edges join these (2, E) nodes."""
    edges: Tensor
    edge_evidence: Tensor


class Affinities(NamedTuple):
    objects: Tensor
    """These (N,) logits say that a node shows an object."""
    same: Tensor
    """These (rounds, E) logits say that two nodes show one object, or both show none. Each round
    knows better than the one before."""
    states: Tensor
    """The network ends with these (N, width) features."""


class _Testimony(nn.Module):
    """It sums up what any number of frames say, by the mean and the maximum of each finding."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.read, self.sum_up = nn.Linear(inputs, width), nn.Linear(2 * width, width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """Take (S, N, F) features."""
        found = self.read(features).relu_()
        return self.sum_up(torch.cat([found.mean(dim=0), found.max(dim=0).values], dim=1))


class _Round(nn.Module):
    """Edges read their ends, and each node then hears from those that seem to be of its object."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.added, self.compared = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.edge, self.gate = nn.Linear(width, width, bias=False), nn.Linear(width, 1)
        self.node = mlp(4 * width + 1, 2 * width, width)

    def forward(self, nodes: Tensor, edges: Tensor, graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
        (one, other), added, compared = graph.pairs, self.added(nodes), self.compared(nodes)
        contrast = (compared.index_select(0, one) - compared.index_select(0, other)).abs()
        ends = added.index_select(0, one) + added.index_select(0, other)
        edges = edges + (self.edge(edges) + ends + contrast).relu_()
        same = self.gate(edges)
        gates, blank = same.detach().sigmoid(), torch.zeros_like(nodes)
        kin = blank.index_add(0, one, gates * nodes.index_select(0, other))
        kin = kin.index_add(0, other, gates * nodes.index_select(0, one))
        ties = blank[:, :1].index_add(0, one, gates).index_add(0, other, gates)
        degrees = graph.pairs.flatten().bincount(minlength=len(nodes)).clamp(min=1)[:, None]
        seams = blank.index_add(0, one, edges).index_add(0, other, edges) / degrees
        own = graph.detections
        whole = group_mean(nodes, own, (own > 0)[:, None].float())
        heard = [nodes, kin / (ties + 0.1), ties / degrees, seams, whole]
        return nodes + self.node(torch.cat(heard, dim=1)), edges, same[:, 0]


class GraphJudge(nn.Module):
    def __init__(self, inputs: tuple[int, int, int, int], width: int, rounds: int) -> None:
        """`inputs` counts the features of a node, its evidence, an edge, and its evidence."""
        super().__init__()
        self.width = width
        self.node, self.edge = nn.Linear(inputs[0], width), nn.Linear(inputs[2], width)
        self.node_testimony = _Testimony(inputs[1], width)
        self.pair_testimony = _Testimony(inputs[3], width)
        self.rounds = nn.ModuleList(_Round(width) for _ in range(rounds))
        self.objects = mlp(width, width, 1)

    def forward(self, graph: Graph) -> Affinities:
        nodes = self.node(graph.nodes) + self.node_testimony(graph.node_evidence)
        edges = self.edge(graph.edges) + self.pair_testimony(graph.edge_evidence)
        nodes, edges = nodes.relu(), edges.relu()
        same = []
        for each in self.rounds:
            nodes, edges, logits = each(nodes, edges, graph)
            same.append(logits)
        return Affinities(self.objects(nodes)[:, 0], torch.stack(same), nodes)

    @torch.no_grad()
    def probabilities(self, graph: Graph) -> tuple[Array, Array, Array]:
        """Give the probabilities of `Affinities`, by the last round, and the states."""
        objects, same, states = self(graph)
        return objects.sigmoid().numpy(), same[-1].sigmoid().numpy(), states.numpy()
