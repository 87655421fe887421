from dataclasses import replace

import numpy as np
import pytest

from jostle.core.transforms import look_at
from jostle.vision.points import camera_points, crop_frame, resize_frame
from jostle.vision.table import find_table
from tests.helpers import CAMERA, render_boxes


def without_pose(frame):
    return replace(frame, calibration=replace(frame.calibration, T_world_camera=None))


@pytest.mark.parametrize(
    ("eye", "table", "box"),
    [
        ((0.87, 0, 0.68), (1.6, 1.6), (0.06, 0.06, 0.1)),
        ((1.3, 0.3, 0.35), (1.6, 1.6), (0.06, 0.06, 0.1)),
        ((1.1, 0, 0.9), (0.45, 0.45), (0.06, 0.06, 0.1)),
        ((0.5, 0, 0.7), (1.6, 1.6), (0.4, 0.5, 0.1)),
    ],
    ids=["usual", "low", "mostly floor", "mostly one box"],
)
def test_the_table_is_found_without_a_pose(eye, table, box):
    camera = replace(CAMERA, T_world_camera=look_at(eye, (0.5, 0, 0)))
    frame, ids = render_boxes([(box, 0.5, 0, 0)], camera=camera, table=table)
    found = find_table(without_pose(frame))
    np.testing.assert_allclose(found.T_table_camera[2], camera.T_world_camera[2], atol=0.004)
    over = found.over(frame, found.points(frame))
    assert over[(ids == 1) & (frame.depth > 0)].mean() > 0.95
    assert not over[found.points(frame)[..., 2] < -0.3].any()


def test_no_depth_has_no_table():
    frame, _ = render_boxes([])
    assert find_table(replace(frame, depth=0 * frame.depth)) is None


def test_cropping_and_resizing_keep_points_in_place():
    frame, _ = render_boxes([])
    frame = replace(frame, depth=np.ones_like(frame.depth))
    small = resize_frame(crop_frame(frame, (slice(100, 300), slice(50, 450))), 0.5)
    expected = camera_points(frame)[120:122, 90:92].mean(axis=(0, 1))
    np.testing.assert_allclose(camera_points(small)[10, 20], expected, atol=1e-6)
