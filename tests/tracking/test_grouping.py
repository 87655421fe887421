"""The invariants of superpixels, clustering and the window of key frames."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jostle.tracking.clustering import cluster
from jostle.tracking.keyframes import windows
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.superpixels import oversegment, sample

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(9, 70), st.integers(9, 70))
def test_superpixels_cover_any_image_and_each_holds_its_own_samples(seed, height, width):
    rng = np.random.default_rng(seed)
    color = rng.integers(0, 256, (height, width, 3), np.uint8)
    detections = rng.integers(0, 3, (height, width), np.uint16) * np.uint16(rng.integers(2))
    image, seeds = oversegment(color, color[..., 0], detections)
    samples, areas = sample(image, seeds)
    assert len(areas) == len(seeds) and areas.min() > 0
    assert (image.take(samples) == np.arange(len(seeds))[:, None]).all()


@given(SEEDS)
def test_no_superpixel_crosses_the_edge_of_a_detection(seed):
    rng = np.random.default_rng(seed)
    detections = np.kron(rng.integers(0, 5, (4, 5), np.uint16), np.ones((19, 19), np.uint16))
    color = np.full((*detections.shape, 3), 90, np.uint8)
    image, seeds = oversegment(color, 0 * color[..., 0], detections)
    np.testing.assert_array_equal(detections.take(seeds)[image], detections)


@given(SEEDS)
def test_clustering_recovers_groups_despite_some_wrong_edges(seed):
    rng = np.random.default_rng(seed)
    truth, pairs = np.arange(60) // 15, np.array(np.triu_indices(60, 1))
    same = np.where(np.equal(*truth[pairs]), 0.9, 0.1)
    wrong = rng.random(len(same)) < 0.05
    same[wrong] = np.where(same[wrong] > 0.5, 0.2, 0.8)
    found = cluster(np.ones(60), pairs, same, np.ones(len(same)), 0.5)
    np.testing.assert_array_equal(np.equal(*found[pairs]), np.equal(*truth[pairs]))


def test_a_speck_that_resembles_two_objects_does_not_unite_them():
    pairs, same = np.array([(0, 1, 0), (2, 2, 1)]), np.array([0.95, 0.9, 0.1])
    found = cluster(np.array([100, 100, 1]), pairs, same, np.array([1.0, 1, 100]), 0.5)
    assert found[0] == found[2] != found[1]


@given(st.integers(0, 120))
def test_each_frame_gets_one_window_with_all_that_is_within_reach(count):
    reach, seen = max(PARAMETERS.offsets), []
    for window, place in windows(iter(range(count))):
        seen.append(own := window[place])
        assert window == list(range(max(own - reach, 0), min(own + reach + 1, count)))
    assert seen == list(range(count))
