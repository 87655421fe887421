"""Spoil an episode's detections as a segmenter does on things that it has never seen.

The starters were trained on scenes like these. Judges that saw only their answers would trust a
segmenter too far, and would not learn to overrule a mistake that it makes in every frame.
"""

from copy import deepcopy

import cv2
import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array, Mask
from jostle.core.transforms import apply
from jostle.finetune.judges.episodes import DetectedEpisode
from jostle.sim.procedural.cells.episodes import ShovedEpisode
from jostle.vision.masks import dilate, erode, renumbered
from jostle.vision.points import camera_points


def with_mistakes(given: DetectedEpisode, rng: Generator) -> DetectedEpisode:
    """Give a copy with up to four lasting mistakes. Most are on things that move."""
    episode, detections = deepcopy(given.truth), given.detections.copy()
    objects = np.setdiff1d(episode.ids[:, ::4, ::4], [0])
    places = (np.linalg.inv(episode.poses[:, :1]) @ episode.poses[:, objects])[..., :3, 3]
    odds = 0.3 + (np.linalg.norm(np.diff(places, axis=0), axis=-1) > 0.01).sum(axis=0).clip(max=2)
    for _ in range(rng.integers(5) * bool(len(objects))):
        mistake = (_merge, _cut, _miss, _invent)[rng.choice(4, p=(0.42, 0.28, 0.12, 0.18))]
        frames = np.flatnonzero(rng.random(len(detections)) < rng.choice((0.4, 0.8, 1, 1)))
        mistake(episode, detections, frames, int(rng.choice(objects, p=odds / odds.sum())), rng)
    return DetectedEpisode(episode, np.array([renumbered(labels) for labels in detections]))


def _merge(episode: ShovedEpisode, found: Array, frames: Array, one: int, rng: Generator) -> None:
    """Detect an object and a neighbour as one, wherever they touch."""
    rims = np.array([dilate(ids == one, 3) & (ids != one) for ids in episode.ids])
    neighbours = episode.ids[rims & (episode.ids > 0)]
    if len(neighbours):
        other = rng.choice(neighbours)
        for t in frames:
            if (episode.ids[t][rims[t]] == other).any():
                both = (episode.ids[t] == one) | (episode.ids[t] == other)
                found[t][_as_detected(both, episode.ids[t], found[t])] = found[t].max() + 1


def _cut(episode: ShovedEpisode, found: Array, frames: Array, one: int, rng: Generator) -> None:
    """Take a part of an object, by its colour or by its place, for another object or for none."""
    by_color, lost, direction = rng.random() < 0.5, rng.random() < 0.35, rng.normal(size=3)
    share, level = rng.uniform(0.15, 0.5), None
    for t in frames:
        frame, own = episode.frames[t], episode.ids[t] == one
        if by_color:
            values = cv2.blur(frame.color, (7, 7)) @ direction
        else:
            values = apply(np.linalg.inv(episode.poses[t, one]), camera_points(frame)) @ direction
        if (known := own & (by_color | (frame.depth > 0))).any():
            level = level or np.quantile(values[known], share)
            part = cv2.medianBlur((known & (values < level)).astype(np.uint8), 9) > 0
            part = _as_detected(own, episode.ids[t], found[t]) & dilate(part, 2)
            found[t][part] = 0 if lost else found[t].max() + 1


def _miss(episode: ShovedEpisode, found: Array, frames: Array, one: int, _: Generator) -> None:
    for t in frames:
        found[t][_as_detected(episode.ids[t] == one, episode.ids[t], found[t])] = 0


def _invent(episode: ShovedEpisode, found: Array, frames: Array, _: int, rng: Generator) -> None:
    """Detect a patch of the background: a part of a moving arm, or any mark, or a glare's hole."""
    depths = np.array([frame.depth for frame in episode.frames])
    arms = (depths > 0) & (depths < depths.max(axis=0) - 0.04) & (episode.ids == 0)
    still = np.allclose(episode.poses[:, 0], episode.poses[0, 0])
    spot = (np.array(depths.shape[1:]) * rng.beta(3, 3, 2)).astype(int)
    reach, blind = rng.uniform(15, 60), rng.random() < 0.4
    for t in range(len(found)):
        color = cv2.blur(episode.frames[t].color, (3, 3))
        if still and len(rows := np.argwhere(erode(arms[t], 3))):
            near_things = cv2.blur((episode.ids[t] > 0).astype(np.float32), (81, 81))
            spot = rows[near_things[*rows.T].argmax()]
        flooded = np.zeros(np.add(color.shape[:2], 2), np.uint8)
        spread, flags = (22, 22, 22), cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        cv2.floodFill(color, flooded, spot[::-1].tolist(), 0, spread, spread, flags)
        near = np.hypot(*(np.indices(color.shape[:2]) - spot[:, None, None])) < reach
        patch = erode(dilate(flooded[1:-1, 1:-1] > 0, 2), 1) & near & (episode.ids[t] == 0)
        episode.frames[t].depth[patch & blind] = 0
        found[t][patch & (t in frames)] = found[t].max() + 1


def _as_detected(mask: Mask, ids: Array, found: Array) -> Mask:
    """Give the detected pixels of a true mask, with the rim that its detections have."""
    return (found > 0) & (mask | (dilate(mask, 2) & (ids == 0)))
