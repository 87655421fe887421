"""What is kept of each key frame until the whole episode has been seen."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from jostle.core.actions import Grasp
from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.transforms import apply
from jostle.labeling.shots import Shots
from jostle.models.judges.network import Judges
from jostle.tracking.keyframes import KeyFrame, windows
from jostle.tracking.linking import Linker, Links, rating
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.regions import Regions, cut


@dataclass(frozen=True, eq=False)
class Draft:
    """Each array has a row for each of the frame's regions."""

    packed: bytes
    shape: tuple[int, ...]
    features: Array
    links: Links
    moved: Mask
    """These regions go on to the next key frame as one rigid body."""
    taken: Mask
    """A grasp takes this region away before the next key frame."""
    outside: Mask
    """These regions are mostly outside the workspace."""
    doubts: Array
    """These (R, 3) say how likely it is no object, two objects, or one with its best rival."""
    rivals: Array
    """The best rivals are of these tracklets."""
    contacts: Array
    """The regions mostly touch these tracklets, or 0."""

    def image(self) -> LabelImage:
        """Give the regions, from 1. One more than the last marks what may be an object too."""
        return np.frombuffer(zlib.decompress(self.packed), np.uint16).reshape(self.shape)


def drafts(
    frames: Iterable[KeyFrame], shots: Shots, judges: Judges, linker: Linker
) -> Iterator[Draft]:
    """Cut each key frame into regions and link them, once the frames after it have been seen."""
    episode = shots.episode
    first_pose = episode.frames[0].calibration.T_world_camera
    grasps = [each for each in episode.actions if isinstance(each, Grasp) and each.success]
    for number, (window, place) in enumerate(windows(frames)):
        frame, regions = window[place], cut(window, place, judges)
        links = linker.link(frame, regions, rating(judges.link))
        taken, outside = np.zeros((2, len(regions.areas)), bool)
        points = _in_the_world(frame, first_pose)
        if points is not None and episode.workspace:
            inside = episode.workspace.contains(points, PARAMETERS.workspace_margin_m)
            outside = regions.mean(inside) < 1 / 2
        if place + 1 < len(window):
            for grasp in grasps:
                if shots.keys[number] <= grasp.before < shots.keys[number + 1]:
                    taken[_grasped(regions, points, grasp)] = True
        for tracklet in links.tracklets[taken[1:]]:
            linker.end(tracklet)
        tracklets = np.append(0, links.tracklets)
        rivals, contacts = tracklets[regions.rivals.argmax(axis=1)], tracklets[regions.contacts()]
        halves = 1 - regions.shares(regions.parts).max(axis=1)
        doubts = np.column_stack(
            [1 - regions.mean(regions.objectness), halves, regions.rivals.max(axis=1)]
        )
        rows = (
            each[1:] for each in (regions.moves_as_one(), taken, outside, doubts, rivals, contacts)
        )
        yield Draft(
            _packed(regions), frame.sighting.image.shape, regions.features()[1:], links, *rows
        )


def _in_the_world(frame: KeyFrame, first: Array | None) -> Array | None:
    """A pose that is the same in every frame is a fixed camera's, which a knock makes untrue."""
    pose = frame.sighting.camera.T_world_camera
    if pose is None or first is None:
        return None
    pose = pose @ frame.T_first_camera if np.array_equal(pose, first) else pose
    return apply(pose, frame.sighting.points)


def _grasped(regions: Regions, points: Array | None, grasp: Grasp) -> int:
    """Of the regions that are gone, choose the nearest to the fingers, or else the largest."""
    gone = regions.mean(regions.landings[1].reliability) < 1 / 2
    gone[0] = False
    if points is None or not gone.any():
        return int((regions.areas * gone).argmax())
    distances = np.linalg.norm(points - grasp.position, axis=1)
    return int(regions.labels[np.where(gone[regions.labels], distances, np.inf).argmin()])


def _packed(regions: Regions) -> bytes:
    doubtful = (regions.labels == 0) & (regions.objectness > PARAMETERS.doubtful_probability)
    labels = np.where(doubtful, len(regions.areas), regions.labels).astype(np.uint16)
    return zlib.compress(labels.take(regions.sighting.image).tobytes(), 1)
