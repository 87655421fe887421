"""A candidate is promoted only if it beats the current model on held-out episodes."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jostle.core.progress import Progress
from jostle.core.segmenter import Segmenter
from jostle.core.wording import counted
from jostle.finetune.checks import OwnFrames, synthetic_scores
from jostle.finetune.held_out import episode_scores
from jostle.finetune.settings import GateSettings
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.starters import CARD
from jostle.storage.records import Verdict
from jostle.storage.standing import Standing
from jostle.storage.store import Store, skipping_damage
from jostle.vision.measures import Scores, gain_and_noise, mean_scores


@dataclass(frozen=True)
class Gate:
    store: Store
    episodes: Sequence[str]
    own_frames: OwnFrames | None
    settings: GateSettings
    progress: Progress

    def judge(
        self, folder: Path, parent: str, standing: Standing, learnt: Collection[str] = ()
    ) -> Verdict:
        """Against the current model, and against the best so far of the candidate's network.

        `learnt` are the episodes that it was trained on.
        """
        candidate, against = NetworkSegmenter.load(folder), standing.current.name
        best = standing.best.get(candidate.network.config.network, self.store.models.record(parent))
        rivals = {name: self._load(name) for name in dict.fromkeys((against, best.name))}
        scored = self._scores([candidate, *rivals.values()])
        gains = {name: _gains(scored, column) for column, name in enumerate(rivals, start=1)}

        self.progress("checking on synthetic scenes", 0)
        # Against the first of a line, or each promotion could forget a little more than the last.
        origins = {name: self._origin(name) for name in (parent, against)}
        check = partial(synthetic_scores, scenes=self.settings.scenes)
        before = {name: check(self._load(name)) for name in set(origins.values())}
        synthetic, own_line = check(candidate), before[origins[parent]]
        highest = max(before.values(), key=lambda scores: scores.summary)
        faults = []
        if self.store.excluded().intersection(learnt):
            faults.append("an episode that it learnt from has been excluded")
        if parent in standing.rolled_back:
            faults.append(f"it was trained from {parent}, which was rolled back")
        own = (
            [self.own_frames.scores(each) for each in (rivals[against], candidate)]
            if self.own_frames
            else []
        )
        if (
            own
            and not (loss := own[0].summary - own[1].summary) <= self.settings.largest_frames_loss
        ):
            faults.append(f"it lost {loss:.1f} on your labelled frames")
        forgot, behind = (self._forgetting(each, synthetic) for each in (own_line, highest))
        if decide(gains[against], faults + behind, self.settings)[0]:
            faults += self._zoom_faults(candidate, rivals[against])

        promoted, reason = decide(gains[against], faults + behind, self.settings)
        gain, noise = gain_and_noise(gains[against])
        new, old = (
            mean_scores(row[column] for row in scored.values()).as_dict() if scored else {}
            for column in (0, 1)
        )
        return Verdict(
            promoted=promoted,
            best=decide(gains[best.name], faults + forgot, self.settings)[0],
            reason=reason,
            against=against,
            episodes=tuple(scored),
            gain=gain,
            noise=noise,
            current=old,
            candidate=new,
            synthetic_starter=highest.as_dict(),
            synthetic_candidate=synthetic.as_dict(),
            frames_current=own[0].as_dict() if own else {},
            frames_candidate=own[1].as_dict() if own else {},
        )

    def _forgetting(self, before: Scores, after: Scores) -> list[str]:
        loss = before.summary - after.summary
        allowed = loss <= self.settings.largest_synthetic_loss
        return [] if allowed else [f"it lost {loss:.1f} on synthetic scenes"]

    def _zoom_faults(self, candidate: NetworkSegmenter, current: NetworkSegmenter) -> list[str]:
        if candidate.network.zoom is None:
            return []
        scored = self._scores([replace(each, zoom=True) for each in (candidate, current)])
        gain, noise = gain_and_noise(_gains(scored, 1))
        return [] if gain + noise >= 0 else [f"it lost {-gain:.1f} with zoom-in"]

    def _scores(self, segmenters: Sequence[Segmenter]) -> dict[str, list[Scores]]:
        scored = {}
        for done, name in enumerate(self.episodes, start=1):
            with skipping_damage():
                if row := episode_scores(self.store, name, segmenters):
                    scored[name] = row
            self.progress("judging", done / len(self.episodes))
        return scored

    def _load(self, name: str) -> NetworkSegmenter:
        return NetworkSegmenter.load(self.store.models.folder(name))

    def _origin(self, name: str) -> str:
        """The newest of this model and its forebears that was not trained in this store."""
        models = self.store.models
        records = {record.name: record for record in models.records()}
        while (record := records[name]).verdict is not None:
            parent = json.loads((models.checked(name, [CARD]) / CARD).read_bytes()).get("parent")
            if parent not in records or records[parent].number >= record.number:
                break
            name = parent
        return name


def _gains(scored: dict[str, list[Scores]], rival: int) -> list[float]:
    return [row[0].summary - row[rival].summary for row in scored.values()]


def decide(
    gains: Sequence[float], faults: Sequence[str], settings: GateSettings
) -> tuple[bool, str]:
    """Whether it wins, and why, from its gain on each held-out episode and the checks it failed."""
    if not gains:
        return False, "the held-out episodes have no confirmed objects to judge by"
    gain, noise = gain_and_noise(gains)
    found = f"{gain:+.1f} points (noise {noise:.1f}) on {counted(len(gains), 'held-out episode')}"
    if not gain - noise > settings.least_gain:
        return False, f"{found} is no clear gain"
    if faults:
        return False, f"{found}, but {' and '.join(faults)}"
    return True, found
