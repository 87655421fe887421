"""Label one episode: track its key frames, cut them into regions, link those, judge and paint."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jostle.core.episode import Episode, EpisodeLabels, LabelStream
from jostle.core.propagator import Propagator
from jostle.core.segmenter import Segmenter
from jostle.labeling.drafts import drafts
from jostle.labeling.painting import paint
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.shots import Shots
from jostle.labeling.verdicts import judge
from jostle.models.judges.network import Judges
from jostle.tracking.linking import Linker
from jostle.tracking.steps import StepMeter
from jostle.tracking.tracker import Tracker
from jostle.vision.flow import Flow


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
        settings, shots = self.settings, Shots(episode)
        meter = StepMeter(self.flow, self.propagator, settings.most_tracks)
        tracker = Tracker(meter, self.judges.motion)
        frames = shots.key_frames(self.segmenter, tracker, settings.least_detection_px)
        linker = Linker(settings.most_tracks, settings.least_link_score)
        found = list(drafts(frames, shots, self.judges, linker))

        height, width = episode.frames[0].depth.shape
        shape = len(episode.frames), height, width
        if not found:
            return LabelStream.untrusted(shape, shots.fault)
        sources = {index: key for index, key in enumerate(shots.sources) if key is not None}
        verdicts = judge(found, np.bincount(list(sources.values())), self.judges.mask)
        repeats = tuple(index for index, key in sources.items() if shots.keys[key] != index)
        painted = partial(paint, shots, found, verdicts, settings.least_label_px)
        return LabelStream(shape, painted, verdicts.instances, repeats=repeats)
