"""Label frames with no store."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from jostle.core.episode import Episode, EpisodeLabels
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.core.sequences import LazySequence, mapped
from jostle.datasets.read.frames_folder import check_extent
from jostle.labeling import loading
from jostle.labeling.labeler import Labeler
from jostle.storage.models.loading import load_segmenter
from jostle.vision.checks.frames import check_frames
from jostle.vision.table import with_table
from jostle.workflow.config import load_config

_ONE_SIZE = "give one or more frames, all of one size"


@dataclass(frozen=True)
class FrameLabeler:
    _labeler: Labeler

    def label(self, frames: Episode | Sequence[Frame]) -> EpisodeLabels:
        """Label the frames of one scene in which things were moved, as stills or as a video."""
        if not isinstance(frames, Episode):
            if not isinstance(frames, Sequence) or not all(isinstance(f, Frame) for f in frames):
                raise InputError("give a list of frames, or an episode from `jostle.read_frames`")
            frames = Episode(tuple(frames), tuple(map(str, range(len(frames)))))
        if not frames.frames:
            raise InputError(_ONE_SIZE)
        shape = frames.frames[0].checked().depth.shape
        check_extent(len(frames.frames), shape)
        checked: Sequence[Frame] = mapped(partial(_checked, shape), frames.frames)
        if not isinstance(frames.frames, LazySequence):
            checked = tuple(checked)  # They are in memory anyway, and so keep their tables.
        check_frames(checked, frames.frame_names)
        return self._labeler.label(replace(frames, frames=checked))


def _checked(shape: tuple[int, ...], frame: Frame) -> Frame:
    if (frame := frame.checked()).depth.shape != shape:
        raise InputError(_ONE_SIZE)
    return with_table(frame)


def load_labeler(
    model: str | os.PathLike[str] = "msmformer", config: str | os.PathLike[str] | None = None
) -> FrameLabeler:
    """Load a labeller. `model` is as for `load_segmenter`; `config` has `labeling` settings."""
    settings = load_config(None if config is None else Path(config)).labeling
    depth_only = settings.detector == "depth"
    segmenter = load_segmenter("depth") if depth_only else load_segmenter(model, settings.zoom)
    return FrameLabeler(loading.load_labeler(segmenter, settings))
