"""The labeller, through its commands, on episodes from outside the project."""

import shutil

import numpy as np

from benchmarks.quality import Quality
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.store import Store
from tests.quality.pins import mean_triple, pinned


def quality_of(store, source):
    labels = Store(store).read_labels(source.name)
    return Quality.of_labels(labels, FramesFolder(source).truth())


def test_the_labels_keep_their_scores_and_never_use_the_truth(jostle, shared, tmp_path):
    sources, store = sorted((shared / "data/episodes").iterdir()), tmp_path / "store"
    blind = shutil.copytree(sources[0], tmp_path / "blind", ignore=shutil.ignore_patterns("label"))
    assert jostle("import", store, *sources, blind)[0] == 0
    assert jostle("label", store)[0] == 0

    quality = sum((quality_of(store, source) for source in sources), Quality())
    assert mean_triple(quality.frames) == pinned((98.0, 97.6, 98.1))
    assert (quality.precision, quality.cover) == pinned((99.2, 96.8))
    assert quality.kept_tracks == quality.tracks == 20
    seeing, unseeing = (Store(store).read_labels(name) for name in (sources[0].name, "blind"))
    np.testing.assert_array_equal(seeing.ids, unseeing.ids)
    np.testing.assert_array_equal(seeing.unsure, unseeing.unsure)


def test_a_real_box_that_is_added_is_not_vouched_for_as_its_neighbour(jostle, shared, tmp_path):
    source = shared / "data/real/sequences/osd-9"
    assert jostle("import", tmp_path / "store", source)[0] == 0
    assert jostle("label", tmp_path / "store")[0] == 0
    quality = quality_of(tmp_path / "store", source)
    assert quality.precision == 100 and quality.cover >= 85
