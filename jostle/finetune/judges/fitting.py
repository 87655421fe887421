"""Fit the judges in turn, each on what the ones before it make of the lessons."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.core.progress import Progress
from jostle.finetune.engine.optimizer import muon_and_adamw
from jostle.finetune.judges.clips import Clip
from jostle.finetune.judges.crops import Crops
from jostle.finetune.judges.graph_loss import Alike, Answers, answers_of, graph_loss, joined
from jostle.finetune.judges.lessons import Examples, Lesson
from jostle.models.judges.graph_judge import Graph
from jostle.models.judges.layers import SetJudge
from jostle.models.judges.network import Judges
from jostle.tracking.cores import Cores
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.regions import cut
from jostle.tracking.trajectories import trace

_LEARNING_RATE, _WARM_UP_STEPS = 6e-3, 50
_AT_MISTAKES = 0.8
"""For this share of its time the affinity judge sees mostly mistakes. The rest sets its odds."""
_GRAPHS_A_STEP, _MAX_CORE_PX = 12, 3000
_NOISE = 0.2
"""The judges of merges and masks have few examples, which they would otherwise learn by heart."""
_SHORTENED = 0.25
"""This share of the episodes is cut short, since real ones may have only a frame or two."""


@dataclass(frozen=True)
class Fitter:
    judges: Judges
    lessons: Sequence[Lesson]
    held_out: Sequence[Lesson]
    """Only the judges of links and masks learn from these. The earlier judges are right more often
    on their own lessons than on any other, so confidence that was learnt there is too high."""
    rng: Generator
    progress: Progress

    def fit_motion(self, seconds: float) -> None:
        examples = [each for lesson in self.lessons for each in lesson.motion_examples(self.rng)]
        self._fit_set("motion", self.judges.motion, examples, 10, seconds)

    def fit_affinity(self, seconds: float) -> None:
        crops = Crops(self.rng)
        for done, lesson in enumerate(self.lessons):
            self.progress("following trajectories", done / len(self.lessons))
            crops.add(*self._clip(lesson))

        def loss(done: float) -> Tensor:
            return graph_loss(self.judges.affinity, *crops.batch(at_mistakes=done < _AT_MISTAKES))

        self._descend("affinity", self.judges.affinity, loss, seconds)

    def fit_merges(self, seconds: float) -> None:
        graphs: Alike[tuple[Graph, Answers]] = Alike(self.rng)
        for done, (frames, truths) in enumerate(map(self._clip, self.lessons)):
            self.progress("finding cores", done / len(self.lessons))
            for place, truth in enumerate(truths):
                cores = Cores.judged(trace(frames, place), self.judges.affinity)
                if len(cores.areas):
                    counts = np.zeros((len(cores.areas) + 1, truth.shape[1]))
                    np.add.at(counts, cores.labels, truth)
                    example = cores.graph, answers_of(counts[1:], truth, _MAX_CORE_PX)
                    graphs.add(example, len(cores.graph.node_evidence))

        def loss(_: float) -> Tensor:
            graph, answers = joined(graphs.draw(_GRAPHS_A_STEP))
            nodes, edges = _noisy(graph.nodes, _NOISE), _noisy(graph.edges, _NOISE)
            return graph_loss(self.judges.merge, graph._replace(nodes=nodes, edges=edges), answers)

        self._descend("merges", self.judges.merge, loss, seconds)

    def fit_links_and_masks(self, seconds: float) -> None:
        clips, links = [], []
        for done, (frames, truths) in enumerate(map(self._clip, self.held_out)):
            self.progress("cutting regions", done / len(self.held_out))
            regions = [cut(frames, place, self.judges) for place in range(len(frames))]
            clips.append(Clip(frames, regions, truths))
            links += clips[-1].link_examples()
        self._fit_set("links", self.judges.link, links, 16, 0.75 * seconds)
        masks = [clip.mask_examples(self.judges.link) for clip in clips]
        self._fit_set("masks", self.judges.mask, masks, 16, 0.25 * seconds, _NOISE)

    def _clip(self, lesson: Lesson) -> tuple[list[KeyFrame], list[Array]]:
        frames, count = lesson.key_frames(self.judges.motion), len(lesson.truths)
        length = self.rng.integers(1, count) if self.rng.random() < _SHORTENED else count
        first = self.rng.integers(count - length + 1)
        return frames[first : first + length], lesson.truths[first : first + length]

    def _fit_set(
        self,
        name: str,
        judge: SetJudge,
        examples: list[Examples],
        size: int,
        seconds: float,
        noise: float = 0.0,
    ) -> None:
        examples = [each for each in examples if len(each.groups)]

        def loss(_: float) -> Tensor:
            batch = _joined([examples[i] for i in self.rng.integers(len(examples), size=size)])
            features, groups, answers = map(torch.from_numpy, batch)
            logits = judge(_noisy(features, noise), groups)
            return F.binary_cross_entropy_with_logits(logits, answers.float())

        if examples:
            self._descend(name, judge, loss, seconds)

    def _descend(
        self, name: str, judge: nn.Module, loss: Callable[[float], Tensor], seconds: float
    ) -> None:
        """Take steps for this much processor time, at a rate that falls to 0."""
        optimizers = muon_and_adamw(dict(judge.named_parameters()), _LEARNING_RATE)
        began, done, steps = time.process_time(), 0.0, 0
        while done < 1:
            steps += 1
            judge.zero_grad()
            loss(done).backward()
            nn.utils.clip_grad_norm_(judge.parameters(), 1.0)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(
                    steps / _WARM_UP_STEPS, 1 - done
                )
                optimizer.step()
            done = min((time.process_time() - began) / seconds, 1)
            self.progress(f"fitting the judge of {name}", done)


def _noisy(features: Tensor, share: float) -> Tensor:
    """Add noise to each column, with this share of its own standard deviation."""
    spread = (features - features.mean(dim=0)).square().mean(dim=0).sqrt()
    return features + share * spread * torch.randn_like(features)


def _joined(examples: Sequence[Examples]) -> Examples:
    features, groups, answers = zip(*examples, strict=True)
    starts = np.cumsum([0, *(each.max() + 1 for each in groups[:-1])])
    renumbered = [each + start for each, start in zip(groups, starts, strict=True)]
    return Examples(np.vstack(features), np.concatenate(renumbered), np.vstack(answers))
