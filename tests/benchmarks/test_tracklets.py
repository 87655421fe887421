import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.paper import paper_labels
from benchmarks.tracklets import Link, find_tracklets, moved_ious, pushed_masks
from jostle.core.actions import Push
from jostle.labeling.loading import load_propagator
from jostle.labeling.settings import LabelingSettings
from jostle.vision.flow import optical_flow
from jostle.vision.metrics import score
from tests.helpers import episode_of, render_boxes


def link(scores):
    padded = np.pad(np.array(scores, float), ((1, 0), (1, 0)))
    return Link(padded, padded)


def test_masks_follow_the_flow():
    texture = cv2.resize(
        np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8), (160, 120)
    )
    labels = np.zeros((120, 160), np.uint16)
    labels[40:60, 40:50], labels[40:60, 50:60] = 1, 2
    flow = optical_flow(texture, np.roll(texture, 10, axis=1))
    scores = moved_ious(labels, flow, np.roll(labels, 10, axis=1))
    np.testing.assert_allclose(scores[1:, 1:], np.eye(2), atol=0.1)


def test_chains_follow_the_best_links_and_break_at_weak_ones():
    links = [link([[0.1, 0.9], [0.8, 0.5]]), link([[0.3, 0], [0, 0.9]])]
    assert [(t.first, t.ids) for t in find_tracklets(links, {}, 0.4)] == [
        (0, (1, 2, 2)),
        (0, (2, 1)),
    ]


def test_the_seed_is_the_steadiest_member_unless_one_was_pushed_and_held_together():
    links = [link([[score]]) for score in (0.6, 0.75, 0.95, 0.9)]
    (plain,), (pushed,), (torn,) = (find_tracklets(links, p, 0.4) for p in ({}, {2: 1}, {1: 1}))
    assert plain.scores == pytest.approx((0.5, 0.6, 0.75, 0.9, 0.5))
    assert (plain.seed, pushed.seed, torn.seed) == ((3, 1), (2, 1), (3, 1))


@given(arrays(float, (4, 3, 3), elements=st.floats(0, 1)))
def test_no_mask_is_in_two_tracklets(scores):
    tracklets = find_tracklets([link(each) for each in scores], {}, 0.4)
    members = [member for t in tracklets for member in enumerate(t.ids, t.first)]
    assert len(members) == len(set(members))
    assert all(len(t.ids) > 1 for t in tracklets)


def test_the_pushed_mask_is_the_first_in_the_fingers_way():
    frame, ids = render_boxes([((0.04,) * 3, 0.5, y, 0) for y in (0.0, 0.05)])
    for start, end, expected in ((-0.05, 0.05, 1), (0.1, 0.0, 2)):
        push = Push(before=0, start=(0.5, start, 0.01), end=(0.5, end, 0.01))
        assert pushed_masks([frame], [ids], [push]) == {0: expected}


def test_the_papers_method_fills_in_the_frames_where_an_object_was_missed():
    boxes = [[((0.06,) * 3, 0.5, 0.01 * t, 0), ((0.05,) * 3, 0.5, -0.1, 0)] for t in range(4)]
    frames, truth = zip(*map(render_boxes, boxes), strict=True)
    detections = [ids.astype(np.uint16) for ids in truth]
    for missed in (detections[0], detections[3]):
        missed[missed == 1] = 0
    propagator = load_propagator(LabelingSettings())
    ids = paper_labels(episode_of(frames), detections, propagator, optical_flow)
    assert (ids.dtype, ids.max()) == (np.uint16, 2)
    assert [score(*pair).pct75 for pair in zip(ids, truth, strict=True)] == [100] * 4
