"""Label frames that are in memory, with no store."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jostle.core.episode import Episode, EpisodeLabels
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.datasets.read.frames_folder import check_extent
from jostle.labeling import loading
from jostle.labeling.labeler import Labeler
from jostle.storage.models.loading import load_segmenter
from jostle.vision.checks.frames import check_frames
from jostle.vision.table import with_table
from jostle.workflow.config import load_config


@dataclass(frozen=True)
class FrameLabeler:
    _labeler: Labeler

    def label(self, frames: Episode | Sequence[Frame]) -> EpisodeLabels:
        """Label still frames of one scene from a fixed camera, between which things were moved."""
        if not isinstance(frames, Episode):
            if not isinstance(frames, Sequence) or not all(isinstance(f, Frame) for f in frames):
                raise InputError("give a list of frames, or an episode from `jostle.read_frames`")
            frames = Episode(tuple(frames), tuple(map(str, range(len(frames)))))
        checked = tuple(with_table(frame.checked()) for frame in frames.frames)
        if len({frame.depth.shape for frame in checked}) != 1:
            raise InputError("give one or more frames, all of one size")
        check_extent(len(checked), checked[0].depth.shape)
        check_frames(checked, frames.frame_names)
        return self._labeler.label(replace(frames, frames=checked))


def load_labeler(
    model: str | os.PathLike[str] = "msmformer", config: str | os.PathLike[str] | None = None
) -> FrameLabeler:
    """Load a labeller. `model` is as for `load_segmenter`; `config` has `labeling` settings."""
    settings = load_config(None if config is None else Path(config)).labeling
    depth_only = settings.detector == "depth"
    segmenter = load_segmenter("depth") if depth_only else load_segmenter(model, settings.zoom)
    return FrameLabeler(loading.load_labeler(segmenter, settings))
