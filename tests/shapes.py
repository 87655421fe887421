"""A store of flat drawings, with the masks that are awkward to export."""

import cv2
import numpy as np

from jostle.core.episode import EpisodeLabels, Instance
from jostle.core.frame import Frame
from tests.helpers import CAMERA, episode_of

RING, SPLIT, DISC, DOUBTED = 1, 2, 3, 4
ODD_NAME = '<b>&"x'
NAMES = ("first", ODD_NAME, "color jpg é", "last")
"""The second is held out."""


def drawing(seed):
    """Colour, ids and unsure pixels. The disc has an unsure edge, and the ring an unsure part."""
    rng, ids = np.random.default_rng(seed), np.zeros((240, 320), np.uint16)
    x, y = rng.integers(0, 10, 2).tolist()
    cv2.circle(ids, (60 + x, 60 + y), 35, RING, 16)
    ids[150 + y : 200, 20:60] = ids[155 : 205 + y, 75 + x : 120] = SPLIT
    cv2.circle(ids, (200 + x, 60 + y), 30, DISC, -1)
    ids[160:210, 180 + x : 230] = DOUBTED
    disc, kernel = (ids == DISC).astype(np.uint8), np.ones((3, 3), np.uint8)
    unsure = (ids == DOUBTED) | (cv2.morphologyEx(disc, cv2.MORPH_GRADIENT, kernel) > 0)
    unsure[40:70, :45] |= ids[40:70, :45] == RING
    unsure[120:122, 240:300] = True  # A thread that has no id.
    colors = np.array([(20, 30, 20), (250, 0, 0), (0, 250, 0), (0, 0, 250), (250, 250, 0)])
    color = colors.astype(np.uint8)[ids]
    color[-1, -8:, 0] += np.unpackbits(np.uint8(seed % 256))  # No two are the same frame.
    return color, ids, unsure


def add_drawings(store, name, seed, frames=3, confidence=0.9, **fields):
    colors, ids, unsure = map(
        np.stack, zip(*(drawing(10 * seed + i) for i in range(frames)), strict=True)
    )
    camera = CAMERA.scaled(0.5, 0.5)
    depths = (0.8 - 0.01 * ids).astype(np.float32)
    shots = [Frame(color, depth, camera) for color, depth in zip(colors, depths, strict=True)]
    name = store.add_episode(episode_of(shots, actions=fields.pop("actions", ())), name, **fields)
    instances = tuple(Instance(i, confidence, "it moved", True) for i in (RING, SPLIT, DISC))
    store.add_labels(name, EpisodeLabels(ids, unsure, instances), "starter", {"flow": "dis"})
    return name


def fill(store):
    for seed, name in enumerate(NAMES):
        add_drawings(store, name, seed)
    return store


def expected(seed, index):
    """A frame's colour, and its ids and blanked pixels where a format has no ignore marker."""
    color, ids, unsure = drawing(10 * seed + index)
    blank = unsure.copy()
    blank[:110, 150:] = False
    return color, ids * ~blank, blank
