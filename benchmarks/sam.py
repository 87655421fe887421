"""The alternative: a person labels the first frame, and SAM 2.1 propagates it to the rest."""

import zlib
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.episode import Episode
from jostle.labeling.settings import LabelingSettings
from jostle.models.sam2 import Sam2Propagator


def load_sam() -> Sam2Propagator:
    return Sam2Propagator(LabelingSettings().sam2)


def sam_labels(sam: Sam2Propagator, episode: Episode, first: Array) -> Array:
    """(T, H, W) ids, from the `first` frame's true ones."""
    ids = np.unique(first[first > 0])
    run = sam.propagate(episode.frames, first == ids[:, None, None], np.eye(4))
    return np.stack([ids[each.argmax(axis=0)] * (each.max(axis=0) > 0.5) for each in run])


def kept_sam_labels(episode: Episode, first: Array, kept: Path) -> Array:
    """The same, but kept in a folder and not made twice: SAM takes minutes an episode on a CPU."""
    file = kept / f"{zlib.crc32(np.stack([frame.color for frame in episode.frames])):08x}.npz"
    if not file.exists():
        kept.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(file, sam_labels(load_sam(), episode, first))
    return np.load(file)["arr_0"]
