"""Episodes at a camera's rate: repeats, long runs of key frames, and the robot's own pixels."""

from dataclasses import replace

import numpy as np
import pytest

from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.sim.noise import SensorNoise
from jostle.tracking.parameters import PARAMETERS
from jostle.vision.metrics import score
from jostle.vision.points import resize_exact, resize_frame
from tests.helpers import episode_of
from tests.labeling import scenes
from tests.labeling.staging import Stage


def label(frames, detections, **fields):
    labeler = load_labeler(scenes.Scripted(frames, detections), LabelingSettings())
    return labeler.label(episode_of(frames, **fields))


@pytest.fixture(scope="module")
def slow_push():
    """Nothing moves for three frames. Then a carton slides by 3 mm a frame, past a lemon."""
    with Stage(5) as stage:
        carton = stage.put(stage.printed(scenes.CARTON, 51), 0.48, -0.08)
        stage.put(scenes.LEMON, 0.52, 0.1)
        for index in range(12):
            stage.move(carton, (0, 0.003 * (index >= 3)))
            stage.shoot()
        return stage.scene()


def test_frames_that_repeat_a_key_frame_are_named_and_still_get_their_own_labels(slow_push):
    labels = label(slow_push.episode.frames, slow_push.truth)
    assert {1, 2, 3} <= set(labels.repeats) and 6 <= len(labels.repeats) <= 9
    assert (
        min(score(*pair).overlap_f for pair in zip(labels.ids, slow_push.truth, strict=True)) > 95
    )
    assert sorted(each.confirmed for each in labels.instances) == [False, True]
    assert labels.unsure[slow_push.truth > 0].mean() < 0.01


def test_ids_last_through_more_key_frames_than_are_held_at_once(slow_push):
    rng, frames, truth = np.random.default_rng(0), [], []
    for index in range(2 * max(PARAMETERS.offsets) + 4):
        frame = resize_frame(slow_push.episode.frames[-(index % 2)], 0.4)
        frames.append(SensorNoise(edge_dropout=0, color_blur_px=0.1).apply(frame, rng))
        truth.append(resize_exact(slow_push.truth[-(index % 2)], frame.depth.shape))
    labels = label(frames, truth)
    assert not labels.repeats and len(labels.instances) == 2
    assert score(np.vstack(labels.ids), np.vstack(truth)).overlap_f > 95


def test_the_robots_own_pixels_are_sure_background_though_they_are_detected(slow_push):
    frames, truth = slow_push.episode.frames[::11], slow_push.truth[::11]
    labels = label(frames, truth, robot_masks=list(truth == 2))
    assert not (labels.ids[truth == 2].any() or labels.unsure[truth == 2].any())
    assert labels.ids[truth == 1].astype(bool).mean() > 0.95


def test_a_frame_that_is_dark_is_unsure_and_parts_no_tracklet(slow_push):
    first, last = slow_push.episode.frames[::11]
    frames = [first, replace(first, color=first.color // 64), last]
    labels = label(frames, slow_push.truth[[0, 0, 11]])
    assert labels.unsure[1].all() and len(labels.instances) == 2
