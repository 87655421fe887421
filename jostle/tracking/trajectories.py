"""Point trajectories: follow each superpixel's seed from its own frame through those around it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.transforms import apply
from jostle.tracking.keyframes import KeyFrame, Passage
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.sighting import Sighting
from jostle.tracking.view import depth_tolerance, locate


@dataclass(frozen=True, eq=False)
class Landing:
    """This is where one frame's seeds are in a frame of the episode, which may be their own."""

    sighting: Sighting
    nodes: Array
    """The seeds land on these superpixels, or on -1 if they are out of view."""
    points: Array
    """The seeds are at these (P, 3) points in that camera's frame."""
    travel: Array
    """The seeds are this many units of length from where they would be if they had stayed."""
    reliability: Array
    """Each seed is still on its object with this probability."""
    exactness: Array
    """Each seed is where it truly went with this probability."""
    camera: Array
    """This 4x4 motion takes what stays from the seeds' own frame to this one."""
    gain: Array
    """The exposure here is this many times that of the seeds' own frame."""
    gaps: Array
    """The seeds lie this many tolerances behind the surface that is seen; in front if negative."""
    passage: Passage | None = None
    """The seeds came here by this passage."""

    @property
    def hidden(self) -> Mask:
        return (self.gaps > 1) | (self.nodes < 0)


def trace(frames: Sequence[KeyFrame], place: int) -> dict[int, Landing]:
    """Give the landings of one frame's seeds, by how many frames later they are, its own first."""
    own = frames[place].sighting
    nodes, ones = np.arange(len(own.areas)), np.ones(len(own.areas), np.float32)
    start = Landing(
        own, nodes, own.points, 0 * ones, ones, ones, np.eye(4), np.ones(3, np.float32), 0 * ones
    )
    earlier, later = (_walk(frames, place, direction, start) for direction in (-1, 1))
    return {0: start, **dict(earlier), **dict(later)}


def _walk(
    frames: Sequence[KeyFrame], place: int, direction: int, last: Landing
) -> Iterator[tuple[int, Landing]]:
    """A seed moves with the superpixel that it is on. While it is hidden, it stays where it is."""
    for index in range(place + direction, len(frames) if direction > 0 else -1, direction):
        sighting, crossing = frames[index].sighting, frames[max(index, index - direction)].crossing
        assert crossing is not None
        passage, seen = crossing.forward if direction > 0 else crossing.backward, ~last.hidden
        points = apply(passage.camera.astype(np.float32), last.points)
        motions = passage.motions[last.nodes[seen]]
        points[seen] = (
            np.einsum("nij,nj->ni", motions[..., :3], last.points[seen]) + motions[..., 3]
        )
        pixels = locate(points, sighting.camera, sighting.image.shape)
        nodes = np.where(pixels < 0, -1, sighting.image.take(pixels).astype(int))
        depth, (near, far) = points[:, 2], sighting.depths[nodes].T
        tolerance = depth_tolerance(depth, sighting.depth_noise) + PARAMETERS.length_unit_m
        camera = passage.camera @ last.camera
        offsets = points - apply(camera.astype(np.float32), frames[place].sighting.points)
        last = Landing(
            sighting,
            nodes,
            points,
            np.sqrt(np.einsum("nc,nc->n", offsets, offsets)) / PARAMETERS.length_unit_m,
            last.reliability * np.where(seen, passage.reliability[last.nodes], 1),
            last.exactness * np.where(seen, passage.exactness[last.nodes], 1),
            camera,
            last.gain * crossing.gain**direction,
            (depth - depth.clip(near, far)) / tolerance,
            passage,
        )
        yield index - place, last
