"""The whole robot program, with a real cell's settings, on frames and masks of every kind."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jostle.robot.motion import from_above, posture_of
from tests.helpers import render_boxes
from tests.robot.sweeps import (
    DEPTHS,
    MASKS,
    lab_settings,
    min_gaps,
    sent_for,
    spoiled,
    with_a_box,
)

QUICK = "policy=random", "grasping.ranking=top-down"


@cache
def scene(seed):
    rng = np.random.default_rng(seed)
    places = rng.permutation([(x, y) for x in (0.38, 0.48, 0.58) for y in (-0.04, 0.06, 0.16)])
    sizes = rng.uniform(0.03, (0.06, 0.09, 0.12), (rng.integers(2, 6), 3))
    boxes = [(size, *place, rng.uniform(0, 3)) for size, place in zip(sizes, places, strict=False)]
    return render_boxes(boxes, seed)


@pytest.mark.slow
def test_no_motion_enters_the_table_or_a_box_or_leaves_the_workspace_whatever_it_sees():
    counts = []

    @settings(max_examples=14)
    @given(st.sampled_from(DEPTHS), st.sampled_from(MASKS), st.integers(0, 10**6))
    def sweep(depth, masks, seed):
        rng = np.random.default_rng(seed)
        lab = with_a_box(rng, *QUICK)
        motions = sent_for(*spoiled(*scene(seed % 20), depth, masks, rng), lab, rng, True).motions
        counts.append(len(motions))
        assert min(min_gaps(motions, lab.robot, 8).values()) > 0

    sweep()
    assert np.count_nonzero(counts) >= 6, "most examples were refused outright, and proved nothing"


def test_nearly_every_ordinary_scene_gets_a_plan():
    lab = lab_settings(*QUICK, "grasps=0")
    sent = [sent_for(*scene(seed), lab, np.random.default_rng(seed)) for seed in range(20)]
    assert np.mean([bool(each.actions) for each in sent]) >= 0.95


def test_the_judge_sees_each_kind_of_breach():
    robot = lab_settings().robot
    places = {"table": (0.5, 0, 0.005), "workspace": (0.5, 0.395, 0.1), "keep_out": (0.79, 0, 0.1)}
    for kind, place in places.items():
        joints = posture_of(from_above(np.array(place), 0.0, 0.0), robot.body)
        assert min_gaps([SimpleNamespace(joints=joints[None], opening=0.0)], robot)[kind] < 0
