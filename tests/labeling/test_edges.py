from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jostle.labeling.boundary_refinement import snapped
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.vision.masks import dilate, edges, erode
from tests.helpers import episode_of
from tests.labeling.scenes import BLOCK, Scripted
from tests.labeling.staging import Stage


@given(st.integers(0, 2**32 - 1))
def test_snapping_makes_no_new_id_and_moves_only_pixels_near_an_edge(seed):
    rng = np.random.default_rng(seed)
    cells = rng.choice(np.array([0, 0, 2, 7], np.uint16), (4, 5))
    labels = np.kron(cells, np.ones((12, 12), np.uint16))
    result = snapped(labels, rng.integers(0, 256, (*labels.shape, 3), np.uint8))
    assert set(np.unique(result)) <= set(np.unique(labels))
    assert not ((result != labels) & ~dilate(edges(labels), 2)).any()


def test_edges_follow_the_full_size_colour_image_where_depth_has_holes():
    frames, truth = [], []
    with Stage(4) as stage:
        stage.zoom = 2
        block = stage.put(BLOCK, 0.5, 0, (0, 0, 0.4))
        for _ in range(2):
            frame, ids = stage.view()
            frames.append(replace(frame, depth=frame.depth * ~dilate(edges(ids), 5)))
            truth.append(ids > 0)
            stage.move(block, (0.02, 0.04), (0, 0, 0.3))
    sloppy = [np.roll(mask, (3, -3), (0, 1)).astype(np.uint16) for mask in truth]
    labels = load_labeler(Scripted(frames, sloppy), LabelingSettings()).label(episode_of(frames))
    assert labels.ids.shape == (2, 960, 1280)
    for ids, mask in zip(labels.ids, truth, strict=True):
        outline = (mask & ~erode(mask, 1)).sum()
        # A perfect mask of half the size, enlarged, is wrong by about 0.4 pixels.
        assert ((ids > 0) != mask).sum() / outline < 0.25
