"""The camera's motion and the trajectories, against the poses that the frames were rendered at."""

from dataclasses import replace

import numpy as np
import pytest

from jostle.core.transforms import look_at
from jostle.models.judges.network import load_judges
from jostle.tracking.steps import StepMeter
from jostle.tracking.tracker import Tracker
from jostle.tracking.trajectories import trace
from jostle.vision.flow import optical_flow
from tests.labeling import scenes
from tests.labeling.staging import Stage


def key_frames(frames, detections):
    tracker = Tracker(StepMeter(optical_flow), load_judges().motion)
    return [tracker.add(frame, ids, None) for frame, ids in zip(frames, detections, strict=True)]


@pytest.mark.parametrize("eye", [None, (0.86, 0.02, 0.67), (0.82, 0.03, 0.62)])
def test_a_pushed_object_is_followed_and_the_rest_stays_however_the_camera_moves(eye):
    with Stage(3) as stage:
        carton = stage.put(stage.printed(scenes.CARTON, 51), 0.48, -0.08)
        stage.put(scenes.BLOCK, 0.49, 0.08)
        stage.shoot()
        stage.move(carton, (0.05, -0.03), (0, 0, 0.5))
        first = stage.camera.T_world_camera
        pose = first if eye is None else look_at(eye, (0.5, 0.02, 0))
        stage.camera = replace(stage.camera, T_world_camera=pose)
        stage.shoot()
        scene = stage.scene()
    keys = key_frames(scene.episode.frames, scene.truth)
    np.testing.assert_allclose(first @ keys[1].T_first_camera, pose, atol=0.01)
    landing, objects = trace(keys, 0)[1], keys[0].sighting.detections
    arrived = keys[1].sighting.detections[landing.nodes] == objects
    assert arrived[objects > 0].mean() > 0.8
    assert np.median(landing.travel[objects == 1]) == pytest.approx(5.8, abs=1)
    assert np.median(landing.travel[objects == 2]) < 0.5
