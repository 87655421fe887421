"""Label one episode: look, follow patches, group them, bridge the breaks, paint, and judge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jostle.core.actions import Grasp
from jostle.core.episode import Episode, EpisodeLabels, Instance
from jostle.core.propagator import Propagator
from jostle.core.segmenter import Segmenter
from jostle.labeling.bridging import Bridger
from jostle.labeling.intruders import find_intruders, intruding_patches
from jostle.labeling.painting import paint
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.trust import Verdict, find_objects, judge
from jostle.labeling.unsure import outside, unsure_pixels
from jostle.labeling.viewing import Shot, shots
from jostle.vision.flow import Flow
from jostle.vision.motion.grouping import Grouping
from jostle.vision.motion.history import History, stroke_of

_OUTSIDE = Verdict(-5.0, "it is outside the workspace")


@dataclass(frozen=True)
class Labeler:
    segmenter: Segmenter
    propagator: Propagator | None
    flow: Flow | None
    settings: LabelingSettings

    def label(self, episode: Episode) -> EpisodeLabels:
        """Needs neither actions nor the camera's pose. The same episode gives the same labels."""
        usable = list(shots(episode.frames, self.segmenter, self.settings.least_detection_px))
        return self.conclude(episode, usable, self.follow(episode, usable))

    def follow(self, episode: Episode, usable: Sequence[Shot]) -> History:
        history, stroke = History(self.flow), None
        actions = {action.before: action for action in episode.actions}
        for shot in usable:
            history.add(shot.view(), stroke)
            stroke = stroke_of(actions.get(shot.index), shot.frame, shot.table)
        return history

    def conclude(self, episode: Episode, usable: Sequence[Shot], history: History) -> EpisodeLabels:
        shape = len(episode.frames), *episode.frames[0].depth.shape
        ids, unsure = np.zeros(shape, np.uint16), np.ones(shape, bool)
        if not usable:
            return EpisodeLabels(ids, unsure)
        grasps = {a.before for a in episode.actions if isinstance(a, Grasp) and a.success}
        taken = {frame for frame, shot in enumerate(usable) if shot.index in grasps}

        grouping = Grouping(history)
        grouping.merge()
        intruders = find_intruders(grouping, usable)
        bridger = Bridger(grouping, usable, self.propagator, self.flow, self.settings)
        bridger.bridge(taken, intruders)
        objects = find_objects(grouping, intruders)
        verdicts = judge(grouping, {group: i for i, group in enumerate(objects, 1)}, taken)
        id_of = np.zeros(history.names, np.uint16)
        id_of[objects] = np.arange(1, len(objects) + 1)
        id_of = id_of[grouping.groups] * ~intruding_patches(grouping, intruders)

        doubted = {i for i, verdict in verdicts.items() if verdict.margin < 0}
        shown, inside = set(), set()
        for frame, shot in enumerate(usable):
            whole = episode.frames[shot.index]
            patches = history.records[frame].patches
            ids[shot.index] = painted = paint(patches, id_of, shot, whole.color)
            present = set(np.flatnonzero(np.bincount(painted.ravel())).tolist()) - {0}
            away = outside(whole, painted, episode.workspace)
            least = self.settings.least_label_px
            unsure[shot.index] = unsure_pixels(shot, painted, doubted | away, least)
            shown, inside = shown | present, inside | (present - away)
        final = {i: verdicts[i] if i in inside else _OUTSIDE for i in sorted(shown)}
        instances = (Instance(i, each.confidence, each.reason) for i, each in final.items())
        return EpisodeLabels(ids, unsure, tuple(instances))
