"""The affinity judge's training data: small parts of frames' graphs, with the right answers."""

from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from jostle.core.arrays import Array
from jostle.finetune.judges.graph_loss import Alike, Answers, answers_of, joined
from jostle.models.judges.graph_judge import Graph
from jostle.tracking.evidence import Evidence, gather
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.trajectories import trace

_CROPS, _NODES = 6, 200
_MAX_NODE_PX = 100


class _Frame(NamedTuple):
    evidence: Evidence
    answers: Answers
    places: Array
    mistakes: Array
    """The detections are this wrong at each node."""


class Crops:
    """Most of a frame is detected rightly and teaches little, so crops favour what is not."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._frames: Alike[_Frame] = Alike(rng)

    def add(self, frames: list[KeyFrame], truths: list[Array]) -> None:
        for place, truth in enumerate(truths):
            nodes, evidence = gather(trace(frames, place))
            if evidence.pairs.numel():
                own, answers = frames[place].sighting, answers_of(truth[nodes], truth, _MAX_NODE_PX)
                places = np.column_stack(np.divmod(own.seeds[nodes], own.image.shape[1]))
                frame = _Frame(evidence, answers, places, _mistakes(evidence, answers))
                self._frames.add(frame, evidence.witnesses.shape[1])

    def batch(self, at_mistakes: bool) -> tuple[Graph, Answers]:
        rng, crops = self._rng, []
        for rivals in batched(self._frames.draw(2 * _CROPS), 2, strict=True):
            frame = max(rivals, key=lambda each: at_mistakes * each.mistakes.sum() * rng.random())
            odds = at_mistakes * frame.mistakes + 0.01 * frame.answers.weights.numpy()
            centre = frame.places[rng.choice(len(odds), p=odds / odds.sum())] + rng.normal(0, 12, 2)
            nearest = np.argsort(np.square(frame.places - centre).sum(axis=1))[:_NODES]
            crops.append(_cropped(frame, torch.from_numpy(nearest)))
        return joined(crops)


def _mistakes(evidence: Evidence, answers: Answers) -> Array:
    (objects, owners, weights), detected, pairs = answers, evidence.detections[:, 0], evidence.pairs
    wrong = torch.eq(*detected[pairs]) != torch.eq(*owners[pairs])
    wrong &= (objects[pairs] > 0.8).all(dim=0) & (detected[pairs] > 0).all(dim=0)
    at_seams = pairs[:, wrong].flatten().bincount(minlength=len(objects)) / 4
    return np.asarray(weights * (at_seams + ((detected > 0).float() - objects) ** 4), float)


def _cropped(frame: _Frame, kept: Tensor) -> tuple[Graph, Answers]:
    evidence, numbers = frame.evidence, torch.full((len(frame.places),), -1)
    numbers[kept] = torch.arange(len(kept))
    pairs = numbers[evidence.pairs]
    inside = (pairs.amin(dim=0) >= 0).nonzero()[:, 0]
    by_node = (each.index_select(0, kept) for each in evidence[:-2])
    cropped = Evidence._make([*by_node, pairs[:, inside], evidence.edges.index_select(0, inside)])
    return cropped.graph(), Answers(*(each[kept] for each in frame.answers))
