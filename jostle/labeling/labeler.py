"""Label one episode: detect, link, seed, propagate, combine, and join what moved as one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array, LabelImage
from jostle.core.episode import Episode, EpisodeLabels
from jostle.core.segmenter import Segmenter
from jostle.labeling.combining import combine, name_leftovers
from jostle.labeling.doubt import unsure_pixels
from jostle.labeling.kinship import gather_evidence, join_parts
from jostle.labeling.settings import LabelingSettings
from jostle.labeling.stage import Stage
from jostle.labeling.tracklets import find_tracklets, link_frames, pushed_masks
from jostle.labeling.tracks import Track, choose_tracks, propagate_seeds
from jostle.models.xmem.network import XMem
from jostle.models.xmem.propagator import Propagator
from jostle.vision.masks import without_small
from jostle.vision.table import Table, find_table


@dataclass(frozen=True)
class Labeler:
    segmenter: Segmenter
    xmem: XMem
    settings: LabelingSettings

    def label(self, episode: Episode) -> EpisodeLabels:
        """Needs neither actions nor the camera's pose. The same episode gives the same labels."""
        frames = episode.frames
        detections = [self.segmenter.segment(frame).labels for frame in frames]
        ids = np.zeros((len(frames), *detections[0].shape), np.uint16)
        table = next(filter(None, map(find_table, frames)), None)
        if table is None:
            return EpisodeLabels(ids, np.ones(ids.shape, bool))

        doubted: set[int] = set()
        if any(labels.any() for labels in detections):
            # The paper's network was trained on whole frames of about 480 rows.
            stage = Stage.around(frames, detections, zoom=self.xmem.config.stride // 8)
            if tracks := choose_tracks(self._tracks(episode, stage, table)):
                doubted = _paint(ids, tracks, stage, detections)
        doubted |= name_leftovers(ids, detections)
        unsure = [
            unsure_pixels(frame, labels, doubted, table, episode.workspace, self.settings)
            for frame, labels in zip(frames, ids, strict=True)
        ]
        return EpisodeLabels(ids, np.stack(unsure))

    def _tracks(self, episode: Episode, stage: Stage, table: Table) -> list[Track]:
        settings = self.settings
        least = settings.least_detection_px * stage.pixel_share
        detections = [without_small(labels, least) for labels in stage.detections]
        tracklets = find_tracklets(
            link_frames(stage.frames, detections),
            pushed_masks(stage.frames, detections, episode.actions),
            settings.least_link_score,
        )
        propagator = Propagator(self.xmem, stage.frames, table.T_table_camera, settings.memory)
        return propagate_seeds(tracklets, detections, propagator, settings.most_tracks)


def _paint(
    ids: Array, tracks: Sequence[Track], stage: Stage, detections: Sequence[LabelImage]
) -> set[int]:
    """Fill `ids` with the tracked objects, and return those whose extent is in doubt."""

    def claims(frame: int) -> Array:
        return np.stack([track.probability[frame] for track in tracks])

    parts = [combine(claims(frame), labels) for frame, labels in enumerate(stage.detections)]
    evidence = gather_evidence(stage.frames, parts, stage.detections)
    objects, doubted = join_parts(evidence, len(tracks))
    for frame, labels in enumerate(detections):
        each = claims(frame)
        joined = np.stack([each[objects[1:] == i].max(axis=0) for i in range(1, objects.max() + 1)])
        ids[frame][stage.window] = combine(joined, labels[stage.window])
    return doubted
