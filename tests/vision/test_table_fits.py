"""Each job fits a frame's table once, however many of its stages need it."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from jostle import load_grasp_planner, load_labeler, load_segmenter
from jostle.collector.episode import EpisodeRunner
from jostle.collector.settings import CollectorSettings
from jostle.core.frame import Frame
from jostle.sim.cell import simulated_cell
from jostle.storage.models import loading
from jostle.vision import table
from jostle.vision.checks.frames import check_frames
from tests.helpers import pushed_boxes


@pytest.fixture
def fits(monkeypatch):
    monkeypatch.setattr(table, "_largest_planes", spy := Mock(wraps=table._largest_planes))
    return spy


@pytest.fixture(scope="module")
def frames():
    return pushed_boxes(0)[0]


def test_segmenting_shares_the_fit_of_the_input_check(fits, frames):
    """The check fits a table only where most of the depth is missing."""
    depth = np.zeros_like(frames[0].depth)
    depth[120:360, 160:480] = frames[0].depth[120:360, 160:480]
    check_frames([island := replace(frames[0], depth=depth)])
    assert fits.call_count == 1
    assert load_segmenter().segment(island).labels.any()
    assert fits.call_count == 2


def test_labelling(fits, frames):
    assert load_labeler().label(frames).ids.any()
    assert fits.call_count == 1, "the camera stays, so one fit serves every frame"


def test_grasp_planning(fits, frames):
    assert load_grasp_planner().plan(frames[0]).grasps
    assert fits.call_count == 1


def test_a_push_by_the_robot(fits):
    settings, rng = CollectorSettings(pushes=1, grasps=0), np.random.default_rng(0)
    with simulated_cell(settings.sim, settings.robot, rng) as cell:
        runner = EpisodeRunner(cell.devices, loading.load_segmenter("depth"), "m", settings, rng)
        runner.run()
    assert len(runner.episode.actions) == fits.call_count == 1


def test_a_camera_may_refill_the_arrays_of_one_frame(frames):
    first, segmenter = frames[0], load_segmenter("depth")
    frame = Frame(first.color, np.zeros_like(first.depth), first.calibration)
    with pytest.warns(UserWarning, match="no depth"):
        segmenter.segment(frame)
    frame.depth[:] = first.depth
    assert segmenter.segment(frame).labels.max() == 2
