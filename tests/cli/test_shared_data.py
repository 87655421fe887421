"""The commands on rendered episodes and real frames from outside the project."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from benchmarks.quality import Quality
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.store import Store
from jostle.vision.points import camera_points


def test_labels_reach_their_targets_and_never_use_the_truth(jostle, shared, tmp_path):
    sources = sorted((shared / "data/episodes").iterdir())[::2]  # The benchmark has all four.
    blind = shutil.copytree(sources[0], tmp_path / "blind", ignore=shutil.ignore_patterns("label"))
    store, out = tmp_path / "store", tmp_path / "out"
    assert jostle("import", store, *sources, blind)[0] == 0
    assert jostle("label", store)[0] == 0
    assert jostle("export", store, out, "--format", "frames")[0] == 0

    scores = [json.loads(jostle("evaluate", out / s.name, s, "--json")[1]) for s in sources]
    for key, baseline in {"overlap_f": 97, "boundary_f": 95, "pct75": 95}.items():
        assert np.mean([each[key] for each in scores]) > baseline
    seeing, unseeing = (Store(store).read_labels(name) for name in (sources[0].name, "blind"))
    np.testing.assert_array_equal(seeing.ids, unseeing.ids)
    np.testing.assert_array_equal(seeing.unsure, unseeing.unsure)


def test_a_real_box_that_is_added_is_not_vouched_for_as_its_neighbour(jostle, shared, tmp_path):
    source = shared / "data/real/sequences/osd-9"
    assert jostle("import", tmp_path / "store", source)[0] == 0
    assert jostle("label", tmp_path / "store")[0] == 0
    labels = Store(tmp_path / "store").read_labels("osd-9")
    quality = Quality.of(labels.ids, FramesFolder(source).truth(), labels.unsure)
    assert quality.precision == 100 and quality.cover >= 85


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


def test_segment_beats_depth_clustering_on_real_frames(jostle, shared, tmp_path):
    assert jostle("segment", shared / "data/mosd", tmp_path)[0] == 0
    scores = json.loads(jostle("evaluate", tmp_path, shared / "data/mosd/label", "--json")[1])
    assert scores["overlap_f"] > 85.8 and scores["pct75"] > 74.7
