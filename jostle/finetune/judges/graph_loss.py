"""Batch graphs, and compare what a graph judge says of them with the truth."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.models.judges.graph_judge import Graph, GraphJudge

_USUAL_NODE_PX, _USUAL_OBJECT_PX, _SMALL_OBJECT_PX = 64, 3000, 300
_USUAL_BATCH_NODES = 1200


class Answers(NamedTuple):
    objects: Tensor
    """This share of each node shows an object."""
    owners: Tensor
    """Most of each node shows this object."""
    weights: Tensor
    """A node counts by its area, and more if its object is small."""


class Alike[Item]:
    """It draws items that have one number of witnesses, since only those fit in one batch."""

    def __init__(self, rng: Generator) -> None:
        self._rng, self._items = rng, defaultdict[int, list[Item]](list)

    def add(self, item: Item, witnesses: int) -> None:
        self._items[witnesses].append(item)

    def draw(self, count: int) -> list[Item]:
        groups = list(self._items.values())
        sizes = np.array([len(each) for each in groups])
        items = groups[self._rng.choice(len(groups), p=sizes / sizes.sum())]
        return [items[index] for index in self._rng.integers(len(items), size=count)]


def answers_of(counts: Array, truth: Array, max_px: float) -> Answers:
    """`counts` has each node's pixels of each object, and `truth` has the whole frame's."""
    areas, owners = counts.sum(axis=1), counts.argmax(axis=1)
    sizes = np.where(owners > 0, truth.sum(axis=0)[owners], _USUAL_OBJECT_PX).clip(_SMALL_OBJECT_PX)
    weights = np.sqrt(areas.clip(max=max_px) / _USUAL_NODE_PX * (_USUAL_OBJECT_PX / sizes) ** 0.7)
    answers = 1 - counts[:, 0] / areas, owners, weights
    return Answers(*(torch.tensor(each, dtype=torch.float32) for each in answers))


def joined(examples: Sequence[tuple[Graph, Answers]]) -> tuple[Graph, Answers]:
    """Make one graph of several, whose nodes and detections are numbered apart."""
    graphs, nodes, detections = [], 0, 0
    for graph, _ in examples:
        homes = graph.detections + detections * (graph.detections > 0)
        graphs.append(graph._replace(pairs=graph.pairs + nodes, detections=homes))
        nodes, detections = nodes + len(homes), max(detections, int(homes.max()))
    axes = 0, 1, 0, 1, 0, 1
    answers = zip(*(each for _, each in examples), strict=True)
    whole = Graph._make(torch.cat(parts, axis) for axis, *parts in zip(axes, *graphs, strict=True))
    return whole, Answers._make(map(torch.cat, answers))


def graph_loss(judge: GraphJudge, graph: Graph, answers: Answers) -> Tensor:
    objects, owners, weights = answers
    found, same = judge(graph), torch.eq(*owners[graph.pairs]).float()
    # Pairs on objects decide the regions. The others only steer the messages.
    stakes = weights[graph.pairs].amin(dim=0) ** 1.5 * (0.1 + objects[graph.pairs].amin(dim=0))
    rounds = torch.arange(1, len(found.same) + 1).square()[:, None]
    nodes = F.binary_cross_entropy_with_logits(found.objects, objects, weights, reduction="sum")
    pairs = F.binary_cross_entropy_with_logits(
        found.same, same.expand_as(found.same), stakes * rounds / rounds.sum(), reduction="sum"
    )
    return (nodes + pairs / 2) / _USUAL_BATCH_NODES
