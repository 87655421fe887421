"""Label one episode: segment, track and cluster superpixels, link, rasterise, and judge."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from jostle.core.actions import Grasp
from jostle.core.arrays import Array
from jostle.core.episode import OUTSIDE_WORKSPACE, Episode, EpisodeLabels, Instance
from jostle.core.propagator import Propagator
from jostle.core.segmenter import Segmenter
from jostle.labeling.confidence import Trust, Verdict, judge
from jostle.labeling.intruders import find_intruders, intruding_patches
from jostle.labeling.mask_propagation import Carrier
from jostle.labeling.preprocessing import Shot, shots
from jostle.labeling.rasterizing import paint
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.small_segments import absorb_scraps, find_noise
from jostle.labeling.tracklet_linking import Bridger
from jostle.labeling.unmatched_tracklets import adopt, claim
from jostle.labeling.unsure import displaced, outside, unsure_pixels
from jostle.tracking.clustering import Grouping
from jostle.tracking.history import History, stroke_of
from jostle.vision.checks.offset import DepthOffset
from jostle.vision.flow import Flow

_OUTSIDE = Verdict(-5.0, OUTSIDE_WORKSPACE)
_DISPLACED = Verdict(-0.5, "depth lies too far beside colour for so narrow a mask")
_UNUSABLE = "every frame is dark, has next to no depth, or shows no table under the things in view"


@dataclass(frozen=True)
class Labeler:
    segmenter: Segmenter
    propagator: Propagator | None
    flow: Flow | None
    settings: LabelingSettings

    def label(self, episode: Episode) -> EpisodeLabels:
        """Label an episode, deterministically. It needs neither actions nor the camera's pose."""
        usable = self.look(episode)
        return self.conclude(episode, usable, self.follow(episode, usable))

    def look(self, episode: Episode) -> list[Shot]:
        return list(shots(episode.frames, self.segmenter, self.settings.least_detection_px))

    def follow(self, episode: Episode, usable: Sequence[Shot]) -> History:
        history, stroke = History(self.flow), None
        actions = {action.before: action for action in episode.actions}
        for shot in usable:
            history.add(shot.view(), stroke)
            stroke = stroke_of(actions.get(shot.index), shot.frame, shot.table)
        return history

    def conclude(self, episode: Episode, usable: Sequence[Shot], history: History) -> EpisodeLabels:
        shape = len(episode.frames), *episode.frames[0].depth.shape
        if not usable:
            return EpisodeLabels.untrusted(shape, _UNUSABLE)
        ids, unsure = np.zeros(shape, np.uint16), np.ones(shape, bool)
        grasps = {a.before for a in episode.actions if isinstance(a, Grasp) and a.success}
        taken = {frame for frame, shot in enumerate(usable) if shot.index in grasps}

        id_of, trust = self._identify(history, usable, taken)
        in_doubt = np.zeros(history.names, bool)
        in_doubt[np.concatenate(trust.parts)] = True

        offset = DepthOffset.of([episode.frames[shot.index] for shot in usable])
        narrow = defaultdict(list)
        for frame, shot in enumerate(usable):
            patches, color = history.records[frame].patches, episode.frames[shot.index].color
            ids[shot.index] = paint(patches, id_of, shot, color)
            for label in displaced(ids[shot.index], offset):
                narrow[label].append(frame)
        for label, frames in narrow.items():
            trust.note(label, _DISPLACED, np.array(frames))

        inside: dict[int, bool] = {}
        for frame, shot in enumerate(usable):
            patches, painted = history.records[frame].patches, ids[shot.index]
            present = (np.flatnonzero(np.bincount(painted.ravel())[1:]) + 1).tolist()
            away = outside(shot.frame, painted, episode.workspace)
            doubted = [i for i in present if i in away or (i, frame) in trust.doubted]
            parts = in_doubt[patches.names][patches.image]
            least = self.settings.least_label_px
            unsure[shot.index] = unsure_pixels(shot, painted, doubted, parts, least)
            inside |= {i: inside.get(i) or i not in away for i in present}
        final = {i: trust.verdicts[i] if inside[i] else _OUTSIDE for i in sorted(inside)}
        instances = (Instance(i, v.confidence, v.reason, v.confirmed) for i, v in final.items())
        return EpisodeLabels(ids, unsure, tuple(instances))

    def _identify(
        self, history: History, usable: Sequence[Shot], taken: Collection[int]
    ) -> tuple[Array, Trust]:
        """The id of each patch, by name. Ids count up in the order in which objects appear."""
        grouping, carrier = Grouping(history), Carrier(self.propagator, self.flow)
        grouping.merge()
        intruders = find_intruders(grouping, usable)
        intruding = intruding_patches(grouping, intruders)
        ignored = intruders | find_noise(grouping)
        orphans = Bridger(grouping, usable, carrier, self.settings).bridge(taken, ignored)
        orphans, adopted = adopt(grouping, orphans, taken)
        claimed = claim(grouping, orphans, usable, carrier)
        merged = adopted | absorb_scraps(grouping, intruding)

        kept = set(grouping.groups[~intruding].tolist()) - find_noise(grouping)
        groups = grouping.seen.group[np.argsort(grouping.seen.frame, kind="stable")].tolist()
        objects = [group for group in dict.fromkeys(groups) if group in kept]
        ids = {group: label for label, group in enumerate(objects, 1)}
        trust = judge(grouping, ids, taken, claimed, merged)
        id_of = np.zeros(history.names, np.uint16)
        id_of[objects] = np.arange(1, len(objects) + 1)
        return id_of[grouping.groups] * ~intruding, trust
