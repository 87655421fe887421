"""Frames that one pass of a network cannot answer: too many objects, or no table."""

import json
from dataclasses import replace

import numpy as np
import pytest

import jostle as api
from jostle.core.segmenter import Segmentation
from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.models.shape_network import load_shape_network
from jostle.models.starters import starter_folder
from jostle.models.tiling import Halves
from jostle.sim import meshes
from jostle.sim.noise import SensorNoise
from jostle.sim.world import Light, World
from jostle.storage.store import Store
from jostle.vision.masks import renumbered
from jostle.vision.metrics import score
from jostle.vision.table import find_table
from tests.helpers import CAMERA, render_boxes


def blocks_in_rows(rows, columns, side):
    """A frame of blocks, and their true ids."""
    rng = np.random.default_rng(0)
    with World() as world:
        world.add([replace(meshes.box((1.6, 1.6, 0.04)), color=(0.6,) * 3)], 0, (0.5, 0, -0.02))
        blocks = []
        for row, column in np.ndindex(rows, columns):
            place = 0.3 + 0.42 * row / rows, 0.56 * column / columns - 0.25, 3 * side / 7
            block = meshes.box((side, side, 6 * side / 7))
            block = meshes.moved(block, place, (0, 0, rng.uniform(0, 3)))
            blocks.append(world.add([replace(block, color=tuple(rng.random(3)))], 0))
        frame, ids = world.render(CAMERA, (640, 480), Light(), blocks)
    return SensorNoise().apply(frame, rng), ids


@pytest.fixture(scope="module")
def crowd():
    return blocks_in_rows(6, 8, 0.035)


@pytest.mark.parametrize("model", ["msmformer", "maskrcnn"])
def test_120_small_parts_are_all_found(model):
    frame, truth = blocks_in_rows(10, 12, 0.02)
    found = api.load_segmenter(model).segment(frame)
    assert score(found.labels, truth).pct75 == 100
    assert found.labels.max() == len(found.scores) == truth.max() == 120


@pytest.mark.parametrize("model", ["msmformer", "maskrcnn"])
def test_more_objects_than_an_old_network_has_queries_are_all_found(crowd, old_starters, model):
    frame, truth = crowd
    found = api.load_segmenter(old_starters / model).segment(frame)
    assert score(found.labels, truth).pct75 == 100
    assert found.labels.max() == len(found.scores) == truth.max() == 48


def test_the_shape_network_finds_more_shapes_than_one_pass_yields(crowd):
    frame, truth = crowd
    network = load_shape_network(starter_folder("shapes"))
    shapes = network.masks(frame, find_table(frame).T_table_camera, truth > 0)
    assert score(shapes.labels, truth).pct75 == 100 and truth.max() > network.capacity
    assert (shapes.class_image[truth > 0] == 1 + SHAPE_CLASSES.index("cuboid")).mean() > 0.7


def test_an_object_across_the_cut_stays_one_and_its_neighbour_stays_apart():
    truth = np.zeros((40, 200), np.uint16)
    truth[:10], truth[10:20, 90:100], truth[10:20, 100:110], truth[30:, 180:] = 1, 2, 3, 4
    halves = Halves.of((slice(0, 40), slice(0, 200)))
    seen = np.zeros((2, *truth.shape), np.uint16)
    seen[0][halves.windows[0]] = truth[halves.windows[0]]
    seen[1][halves.windows[1]] = (5 - truth[halves.windows[1]]) % 5
    joined = halves.stitch(*(Segmentation(each, np.ones(each.max())) for each in seen))
    np.testing.assert_array_equal(renumbered(joined.labels), truth)


def test_a_full_tote_is_segmented_and_named_by_what_needs_a_table(jostle, shared, tmp_path):
    tote, cause = shared / "data/real/stills/tote-mit", "shows no table under the things in view"
    found = api.load_segmenter().segment(frame := api.read_frames(tote).frames[0])
    assert found.doubt is None and found.labels.max() > 10
    status, _, errors = jostle("segment", tote, tmp_path / "out", "--model", "depth")
    assert status == 0 and cause in errors
    assert cause in json.loads(jostle("grasp", tote, "--json")[1])[0]["reason"]
    with pytest.warns(UserWarning, match=cause):
        assert cause in api.load_segmenter("depth").segment(frame).doubt

    assert jostle("import", tmp_path / "store", tote)[0] == 0
    assert cause in jostle("label", tmp_path / "store", "--set", "labeling.detector=depth")[2]
    assert Store(tmp_path / "store").read_labels("tote-mit").unsure.all()
    assert cause not in jostle("label", tmp_path / "store", "--again")[2]
    assert len(Store(tmp_path / "store").read_labels("tote-mit").instances) > 10


@pytest.mark.parametrize("model", ["msmformer", "depth"])
def test_a_bare_table_raises_no_doubt_and_a_frame_without_depth_does(model):
    frame, _ = render_boxes([], table=(0.5, 0.6))
    segmenter = api.load_segmenter(model)
    assert segmenter.segment(frame).doubt is None
    with pytest.warns(UserWarning, match="no depth"):
        segmenter.segment(replace(frame, depth=0 * frame.depth))
