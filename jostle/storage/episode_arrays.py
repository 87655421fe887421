"""How an episode becomes the arrays of its group, and comes back, a frame at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array, LabelImage
from jostle.core.episode import Episode
from jostle.core.errors import InputError
from jostle.core.frame import Calibration, Frame
from jostle.core.sequences import LazySequence
from jostle.storage.records import CameraRecord, EpisodeRecord
from jostle.storage.zarr.arrays import lazy_images, read_image

type Truth = Sequence[LabelImage] | Array
"""The true ids are an (H, W) image for each frame."""


@dataclass(frozen=True)
class Capture:
    """What an episode's record says of how its frames were taken."""

    camera: CameraRecord
    """The camera has no pose here if it moved."""
    times: tuple[float | None, ...]


def split_into_arrays(
    episode: Episode,
    truth: Truth | None,
    take: Callable[[str, Array], None],
    stepped: Callable[[float], None],
) -> Capture:
    """Read an episode once, and give `take` each image in order, with the name of its array.

    `stepped` hears the share that is done after each frame.
    """
    count, first = len(episode.frames), episode.frames[0].calibration
    times, poses = [], []
    for index, frame in enumerate(episode.frames):
        take("color", frame.color)
        take("depth", first.depth_to_units(frame.depth))
        if truth is not None:
            take("truth", truth[index].astype(np.uint16, copy=False))
        if episode.robot_masks is not None:
            take("robot", episode.robot_masks[index].astype(bool, copy=False))
        times.append(frame.time)
        if frame.calibration.T_world_camera is not None:
            poses.append(np.asarray(frame.calibration.T_world_camera, np.float64))
        stepped((index + 1) / count)
    if 0 < len(poses) < count:
        raise InputError("either every frame of an episode has a camera pose, or none has")
    if any((pose != poses[0]).any() for pose in poses):
        first = replace(first, T_world_camera=None)
        for pose in poses:
            take("poses", pose)
    return Capture(CameraRecord.of(first), tuple(times))


@dataclass(frozen=True, eq=False)
class StoredEpisode:
    """An episode's group. Its record is read once, since a long video's is large."""

    folder: Path
    record: EpisodeRecord

    def image(self, key: str, index: int) -> Array:
        return read_image(self.folder / key, self.record.checksums[key], index)

    def images(self, key: str) -> Sequence[Array] | None:
        """Open one of the episode's arrays, if it has that one."""
        checksums = self.record.checksums.get(key)
        return None if checksums is None else lazy_images(self.folder / key, checksums)

    def camera(self, index: int) -> Calibration:
        """Give the camera as it stood for this frame."""
        camera = self.record.camera.calibration()
        if "poses" in self.record.checksums:
            return replace(camera, T_world_camera=self.image("poses", index))
        return camera

    def frame(self, index: int) -> Frame:
        camera = self.camera(index)
        color, units = self.image("color", index), self.image("depth", index)
        return Frame(color, camera.depth_from_units(units), camera, self.record.frame_times[index])

    def episode(self) -> Episode:
        """Give the episode, whose images are read and checked when they are asked for."""
        record, robot = self.record, self.images("robot")
        frames = LazySequence(len(record.frame_names), self.frame)
        return Episode(frames, record.frame_names, record.actions, record.workspace, robot)
