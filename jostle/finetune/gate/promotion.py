"""A candidate is promoted only if it beats the current model on held-out episodes."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jostle.core.errors import StoreError
from jostle.core.frame import LabeledFrame
from jostle.core.progress import Progress
from jostle.core.segmenter import Segmenter
from jostle.finetune.data.synthetic import kind_for
from jostle.finetune.gate.checks import score_on, synthetic_scores
from jostle.finetune.gate.decision import Comparison
from jostle.finetune.gate.held_out import EpisodeScores, HeldOut
from jostle.finetune.settings import GateSettings
from jostle.models.configs import EndToEndConfig
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.starters import CARD
from jostle.storage.models.state import RegistryState
from jostle.storage.records import GateVerdict
from jostle.storage.store import Store, skipping_damage
from jostle.vision.metrics import Scores, mean_scores


@dataclass(frozen=True)
class Gate:
    store: Store
    episodes: Sequence[str]
    own_frames: Sequence[LabeledFrame]
    settings: GateSettings
    progress: Progress

    def judge(
        self,
        folder: Path,
        parent: str,
        against: str,
        state: RegistryState,
        learnt: Collection[str],
    ) -> GateVerdict:
        """Judge a candidate against the model that the robot runs, and the best of its own network.

        `learnt` are the episodes that it was trained on.
        """
        candidate, settings = NetworkSegmenter.load(folder), self.settings
        best = self._best(state, candidate.config.network, parent)
        rivals = {name: self._load(name) for name in dict.fromkeys((against, best))}
        piles = settings.piles_for_each(len(self.episodes))
        found = self._evidence([candidate, *rivals.values()], piles)
        compared = {name: _compared(found, column) for column, name in enumerate(rivals, start=1)}

        self.progress("checking on synthetic scenes", 0)
        # Against the first of a line, or each promotion could forget a little more than the last.
        origins = {name: self._origin(name) for name in (parent, against)}
        check = partial(synthetic_scores, kind=kind_for(candidate.config), scenes=settings.scenes)
        before = {name: check(self._load(name)) for name in set(origins.values())}
        synthetic, own_line = check(candidate), before[origins[parent]]
        highest = max(before.values(), key=lambda scores: scores.summary)
        faults = []
        if self.store.excluded().intersection(learnt):
            faults.append("an episode that it learnt from has been excluded")
        if parent in state.rolled_back:
            faults.append(f"it was trained from {parent}, which was rolled back")
        own = []
        if self.own_frames:
            own = [score_on(each, self.own_frames) for each in (rivals[against], candidate)]
            faults += _loss(own[0], own[1], settings.largest_frames_loss, "your labelled frames")
        forgot = _loss(own_line, synthetic, settings.largest_synthetic_loss, "synthetic scenes")
        behind = _loss(highest, synthetic, settings.largest_synthetic_loss, "synthetic scenes")
        if compared[against].decide(faults + behind, settings)[0]:
            faults += self._zoom_faults(candidate, rivals[against])

        promoted, reason = compared[against].decide(faults + behind, settings)
        return GateVerdict(
            promoted=promoted,
            best=compared[best].decide(faults + forgot, settings)[0],
            reason=reason,
            against=against,
            episodes=tuple(name for name, row in found.items() if row[0].piles),
            gain=compared[against].gain,
            noise=compared[against].margin,
            current=_on_piles(found, 1),
            candidate=_on_piles(found, 0),
            synthetic_starter=highest.as_dict(),
            synthetic_candidate=synthetic.as_dict(),
            frames_current=own[0].as_dict() if own else {},
            frames_candidate=own[1].as_dict() if own else {},
        )

    def _zoom_faults(self, candidate: NetworkSegmenter, current: NetworkSegmenter) -> list[str]:
        # An end-to-end network has no second stage, whose own weights could have gone wrong.
        if not candidate.can_zoom or isinstance(candidate.config, EndToEndConfig):
            return []
        found = self._evidence([replace(each, zoom=True) for each in (candidate, current)], 0)
        return [f"with zoom-in {fault}" for fault in _compared(found, 1).faults]

    def _evidence(
        self, segmenters: Sequence[Segmenter], piles: int
    ) -> dict[str, list[EpisodeScores]]:
        """Score the segmenters on every held-out episode, with `piles` new piles for each."""
        found = {}
        for done, name in enumerate(self.episodes, start=1):
            with skipping_damage():
                found[name] = HeldOut(self.store, name).evidence(segmenters, piles)
            self.progress("judging", done / len(self.episodes))
        return found

    def _best(self, state: RegistryState, network: str, parent: str) -> str:
        """Name that network's best model, or else the parent. A damaged one can be no rival."""
        if network in state.best:
            with suppress(StoreError):
                return self.store.models.folder(state.best[network].name).name
        return parent

    def _load(self, name: str) -> NetworkSegmenter:
        return NetworkSegmenter.load(self.store.models.folder(name))

    def _origin(self, name: str) -> str:
        """Name the newest of this model and its forebears that was not trained in this store."""
        models = self.store.models
        records = {record.name: record for record in models.records()}
        while (record := records[name]).verdict is not None:
            parent = json.loads((models.checked(name, [CARD]) / CARD).read_bytes()).get("parent")
            if parent not in records or records[parent].number >= record.number:
                break
            name = parent
        return name


def _loss(before: Scores, after: Scores, limit: float, frames: str) -> list[str]:
    """Name the fault, if more than `limit` points were lost."""
    loss = before.summary - after.summary
    return [] if loss <= limit else [f"it lost {loss:.1f} on {frames}"]


def _compared(found: dict[str, list[EpisodeScores]], rival: int) -> Comparison:
    return Comparison.of([(row[0], row[rival]) for row in found.values()])


def _on_piles(found: dict[str, list[EpisodeScores]], column: int) -> dict[str, float]:
    piles = [scores for row in found.values() for scores in row[column].piles]
    return mean_scores(piles).as_dict() if piles else {}
