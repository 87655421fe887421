"""The shipped weights, on real frames wherever some have the labels to score them by."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.segmenters import folder_scores
from jostle import load_segmenter
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.finetune.data.shapes import shape_scores
from jostle.labeling.loading import load_propagator
from jostle.labeling.settings import LabelingSettings
from jostle.models.shape_network import load_shape_network
from jostle.models.starters import starter_folder
from jostle.vision.points import camera_points
from jostle.vision.table import find_table
from tests.quality.pins import mean_triple, pinned


@pytest.mark.parametrize(
    ("model", "frames", "figures"),
    [
        ("msmformer", "mosd", (95.0, 90.3, 95.1)),
        ("msmformer", "real/stills/hots", (90.6, 83.0, 87.4)),
        ("maskrcnn", "mosd", (92.7, 86.7, 89.0)),
        ("maskrcnn", "real/stills/hots", (89.8, 82.8, 87.6)),
    ],
)
def test_a_segmenter_keeps_its_scores_on_real_frames(shared, model, frames, figures):
    scores = folder_scores(load_segmenter(model), shared / "data" / frames)
    assert mean_triple(scores.values()) == pinned(figures)


def test_the_starter_of_release_0_7_keeps_its_scores_too(shared, old_starters):
    scores = folder_scores(load_segmenter(old_starters / "msmformer"), shared / "data/mosd")
    assert mean_triple(scores.values()) == pinned((97.6, 96.0, 98.8))


def test_the_starter_of_release_0_9_keeps_its_scores_too(shared, mergerless_starters):
    segmenter = load_segmenter(mergerless_starters / "msmformer")
    scores = folder_scores(segmenter, shared / "data/real/stills/hots")
    assert mean_triple(scores.values()) == pinned((88.6, 80.2, 92.5))


def test_the_shape_network_keeps_its_weighted_f_on_rendered_scenes():
    """No real frames are labelled with shapes."""
    scores = shape_scores(load_shape_network(starter_folder("shapes")))
    assert 100 * scores["all"] == pinned(91.2)


def test_xmem_keeps_its_iou_through_rendered_episodes(shared):
    """It is given each first frame's true masks. No real sequence is labelled with track ids."""
    propagator, ious = load_propagator(LabelingSettings()), []
    for folder in map(FramesFolder, sorted((shared / "data/episodes").iterdir())):
        frames, truth = folder.episode().frames, folder.truth()
        masks = truth[:, None] == np.unique(truth[0])[1:, None, None]
        _, *later = propagator.propagate(frames, masks[0], find_table(frames[0]).T_table_camera)
        for chances, true in zip(later, masks[1:], strict=True):
            in_view = true.any(axis=(1, 2))
            ours, theirs = chances[in_view] > 0.5, true[in_view]
            ious.extend((ours & theirs).sum(axis=(1, 2)) / (ours | theirs).sum(axis=(1, 2)))
    assert 100 * np.mean(ious) == pinned(77.0)


@pytest.mark.parametrize("model", ["msmformer", "depth"])
def test_floor_and_walls_are_not_objects(jostle, shared, tmp_path, model):
    folder = FramesFolder(shared / "data/unlabeled")
    assert jostle("segment", folder.path, tmp_path, "--model", model)[0] == 0
    for name in folder.names:
        labels, frame = np.array(Image.open(tmp_path / f"{name}.png")), folder.frame(name)
        points = camera_points(frame)[frame.depth > 0]
        ids = labels[frame.depth > 0]
        centres = np.array([np.median(points[ids == i], axis=0) for i in np.unique(ids[ids > 0])])
        assert len(centres) >= 3
        # These tables are under 1.5 m from the camera; all else in view is far from them.
        assert centres[:, 2].max() < 1.5
        assert np.linalg.norm(centres - np.median(centres, axis=0), axis=1).max() < 0.6
        assert (labels > 0).mean() < 0.3
