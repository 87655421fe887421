"""Link each frame's regions to the tracklets of the frames before it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from jostle.core.arrays import Array
from jostle.core.transforms import apply
from jostle.models.judges.layers import SetJudge
from jostle.tracking.keyframes import Crossing, KeyFrame
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.regions import Regions
from jostle.tracking.view import color_distances

_PALETTE = np.array(list(product((0, 1 / 2, 1), repeat=3)))
_COLOR, _PLACE, _AREA, _SHARES = slice(3), slice(3, 6), 6, slice(7, None)
"""These are the parts of `Endpoint.looks`."""


class Endpoint(NamedTuple):
    """A tracklet was last seen as this region of this key frame."""

    frame: int
    region: int
    looks: Array
    """These are its colour, place, area in square metres, and share of each colour of a palette."""


type Rating = Callable[[Array, list[Endpoint]], Array]
"""A rating takes the (R, K, F) features of each region with each endpoint to probabilities."""


def rating(judge: SetJudge) -> Rating:
    def rate(features: Array, _: list[Endpoint]) -> Array:
        regions, endpoints, count = features.shape
        groups = np.arange(regions).repeat(endpoints)
        return judge.probabilities(features.reshape(-1, count), groups).reshape(regions, endpoints)

    return rate


class Links(NamedTuple):
    """Each array has a row for each region of a frame, and none for the background."""

    tracklets: Array
    """Tracklets count from 1."""
    probabilities: Array
    """These are 0 where a tracklet begins."""


@dataclass
class Linker:
    max_lost: int = PARAMETERS.max_lost
    """Of the tracklets that the last frame does not show, this many of the latest may go on."""
    min_probability: float = 1 / 2
    _endpoints: dict[int, Endpoint] = field(default_factory=dict)
    _frames: dict[int, Regions] = field(default_factory=dict)
    _tracklets: int = 0

    def link(self, frame: KeyFrame, regions: Regions, rate: Rating) -> Links:
        """Take the next key frame, and its regions."""
        now, looks = max(self._frames, default=-1) + 1, _looks(frame, regions)
        count, known = len(regions.areas) - 1, list(self._endpoints)
        tracklets, probabilities = np.zeros(count, int), np.zeros(count)
        if count and known:
            features = self._features(regions, looks, now, frame.crossing)
            rated = rate(features, list(self._endpoints.values()))
            # Of two tracklets of one object, the one that lies on the region goes on.
            gains = (rated - self.min_probability).clip(0) * (1 + overlap(features))
            for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
                if gains[row, column] > 0:
                    tracklets[row], probabilities[row] = known[column], rated[row, column]
        new = np.flatnonzero(tracklets == 0)
        tracklets[new] = self._tracklets + 1 + np.arange(len(new))
        self._tracklets += len(new)
        self._remember(regions, looks, now, tracklets.tolist())
        return Links(tracklets, probabilities)

    def end(self, tracklet: int) -> None:
        """Let no later region continue this tracklet."""
        self._endpoints.pop(tracklet, None)

    def _remember(self, regions: Regions, looks: Array, now: int, tracklets: list[int]) -> None:
        lost = [each for each in self._endpoints.items() if each[0] not in set(tracklets)]
        lost.sort(key=lambda each: (each[1].frame, each[1].looks[_AREA]))
        self._endpoints = dict(lost[-self.max_lost :])
        for region, tracklet in enumerate(tracklets, start=1):
            self._endpoints[tracklet] = Endpoint(now, region, looks[region])
        self._frames[now] = regions
        self._frames.pop(now - max(PARAMETERS.offsets), None)

    def _features(
        self, regions: Regions, looks: Array, now: int, crossing: Crossing | None
    ) -> Array:
        endpoints = list(self._endpoints.values())
        frames, rows = np.array([each[:2] for each in endpoints]).T
        new, old = looks[1:, None], np.array([each.looks for each in endpoints])[None]
        overlaps = np.zeros((len(new), len(endpoints), 10))
        for then in set(frames.tolist()) & self._frames.keys():
            earlier, chosen = self._frames[then], frames == then
            found = _overlaps(earlier, regions, now - then, crossing)
            overlaps[:, chosen] = found[1:, rows[chosen]]
        noise = regions.sighting.color_noise
        distance = (
            np.linalg.norm(new[..., _PLACE] - old[..., _PLACE], axis=-1) / PARAMETERS.length_unit_m
        )
        unlike = np.abs(new[..., _SHARES] - old[..., _SHARES]).sum(axis=-1)
        nearness = np.log1p(distance) + 2 * unlike
        # A tracklet that another region follows better is not to be had.
        taken = overlaps[..., 0].max(axis=0), overlaps[..., 3].max(axis=0)
        others = np.broadcast_arrays(
            *(
                np.log1p(each / noise)
                for each in color_distances(new[..., _COLOR], old[..., _COLOR])
            ),
            *(np.log1p(distance), unlike, *taken),
            *(nearness - nearness.min(axis=axis, keepdims=True) for axis in (0, 1)),
            *(np.log(each[..., _AREA] / PARAMETERS.length_unit_m**2) / 2 for each in (new, old)),
            np.abs(np.log(new[..., _AREA] / old[..., _AREA])),
            1 / (now - frames),
        )
        return np.concatenate([overlaps, np.stack(others, axis=-1)], axis=-1, dtype=np.float32)


def overlap(features: Array) -> Array:
    """Read from a rating's features how much of region and endpoint lands on the other."""
    return (features[..., 1] + features[..., 4]) / 2


def _looks(frame: KeyFrame, regions: Regions) -> Array:
    own = regions.sighting
    colors = own.colors / frame.gain
    bins = (1 - 2 * np.abs(np.sqrt(colors.clip(0, 255) / 255)[:, None] - _PALETTE)).clip(0)
    pixel_m2 = own.points[:, 2] ** 2 / (own.camera.fx * own.camera.fy)
    places = apply(frame.T_first_camera, own.points)
    looks = regions.mean(np.column_stack([colors, places, pixel_m2, bins.prod(axis=2)]))
    looks[:, _AREA] *= regions.areas
    return looks


def _overlaps(earlier: Regions, later: Regions, gap: int, crossing: Crossing | None) -> Array:
    """Give (later, earlier, F) shares of each that trajectories and the propagator take to each."""
    features = []
    for own, other, offset in ((later, earlier, -gap), (earlier, later, gap)):
        landing, count = own.landings[offset], len(other.areas)
        there = other.labels[landing.nodes] * ~landing.hidden
        shares = [own.shares(there, weights, count) for weights in (landing.reliability, 1.0)]
        shares.append(own.mean(landing.reliability * ~landing.hidden)[:, None])
        features += [each if own is later else each.T for each in shares]
    found = np.zeros((len(earlier.areas), len(later.labels)))
    asked = np.zeros(len(earlier.areas))
    if crossing and gap == 1:
        members = earlier.shares(earlier.sighting.detections, count=len(crossing.propagated))
        found, asked = members @ crossing.propagated, members @ crossing.propagated.any(axis=1)
    covered = later.mean(found.T)
    landed = covered * later.areas[:, None]
    features += [covered, landed / (landed.sum(axis=0) + 1), covered.max(axis=1)[:, None], asked]
    return np.stack(np.broadcast_arrays(*features), axis=-1)
