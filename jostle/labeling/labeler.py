"""Label one episode: track its key frames, cut them into regions, link those, judge and paint."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jostle.core.episode import Episode, EpisodeLabels, LabelStream
from jostle.core.propagator import Propagator
from jostle.core.segmenter import Segmenter
from jostle.labeling.drafts import Draft, drafts
from jostle.labeling.painting import paint
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.shots import Shots
from jostle.labeling.verdicts import Verdicts, judge
from jostle.models.judges.network import Judges
from jostle.tracking.linking import Linker
from jostle.tracking.steps import StepMeter
from jostle.tracking.tracker import Tracker
from jostle.vision.flow import Flow

_UNUSABLE = "every frame is dark, has next to no depth, or is one that the segmenter doubts"


class Findings(NamedTuple):
    shots: Shots
    drafts: list[Draft]
    verdicts: Verdicts


@dataclass(frozen=True)
class Labeler:
    """It is deterministic, and needs neither actions nor the camera's pose."""

    segmenter: Segmenter
    propagator: Propagator | None
    flow: Flow | None
    judges: Judges
    settings: LabelingSettings

    def label(self, episode: Episode) -> EpisodeLabels:
        return self.stream(episode).whole()

    def stream(self, episode: Episode) -> LabelStream:
        """Label an episode in memory that hardly grows with its length."""
        height, width = episode.frames[0].depth.shape
        shape = len(episode.frames), height, width
        if (found := self.study(episode)) is None:
            return LabelStream.untrusted(shape, _UNUSABLE)
        keys, frames = found.shots.keys, enumerate(found.shots.sources)
        repeats = tuple(i for i, source in frames if source is not None and keys[source] != i)
        painted = partial(paint, *found, self.settings.least_label_px)
        return LabelStream(shape, painted, found.verdicts.instances, repeats=repeats)

    def study(self, episode: Episode) -> Findings | None:
        """Decide all that there is to decide, or give None if no frame can be used."""
        settings, shots = self.settings, Shots(episode)
        meter = StepMeter(self.flow, self.propagator, settings.most_tracks)
        tracker = Tracker(meter, self.judges.motion)
        frames = shots.key_frames(self.segmenter, tracker, settings.least_detection_px)
        linker = Linker(settings.most_tracks, settings.least_link_score)
        if not (found := list(drafts(frames, shots, self.judges, linker))):
            return None
        copies = np.bincount([source for source in shots.sources if source is not None])
        return Findings(shots, found, judge(found, copies, self.judges.mask))
