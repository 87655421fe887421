"""Read an episode once, and track the frames that show something new."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from jostle.core.episode import Episode
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.labeling.repeats import Original
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.tracker import Tracker
from jostle.vision.masks import area_scale, without_small
from jostle.vision.table import with_table


@dataclass
class Shots:
    """Its lists grow as `key_frames` is read."""

    episode: Episode
    keys: list[int] = field(default_factory=list)
    """These frames of the episode are key frames."""
    sources: list[int | None] = field(default_factory=list)
    """Each frame is the key frame of this number, or repeats it. None is a frame of no use."""
    fault: str = "every frame is dark, or has next to no depth"
    """This is the cause to give, if no frame is of use."""

    def key_frames(self, segmenter: Segmenter, tracker: Tracker, min_px: int) -> Iterator[KeyFrame]:
        """Detections of under `min_px`, at 640x480, are ignored."""
        actions, original = {action.before + 1: action for action in self.episode.actions}, None
        for index, frame in enumerate(map(with_table, self.episode.frames)):
            if not _shows_anything(frame):
                self.sources.append(None)
            elif original and original.flow_from(frame) is not None:
                self.sources.append(len(self.keys) - 1)
            elif (found := segmenter.segment(frame)).doubt:
                self.fault = found.doubt
                self.sources.append(None)
            else:
                original, labels = Original(frame), found.labels
                self.sources.append(len(self.keys))
                self.keys.append(index)
                if self.episode.robot_masks is not None:
                    labels = labels * ~self.episode.robot_masks[index]
                labels = without_small(labels, min_px * area_scale(labels.shape))
                yield tracker.add(frame, labels, actions.get(index))


def _shows_anything(frame: Frame) -> bool:
    some = np.s_[:: PARAMETERS.cell_px, :: PARAMETERS.cell_px]
    lit = frame.color[some].mean() >= PARAMETERS.min_brightness_levels
    return bool(lit and (frame.depth[some] > 0).mean() >= PARAMETERS.min_depth_share)
