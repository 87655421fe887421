import json

import numpy as np
import pytest
from PIL import Image

from jostle.core.transforms import apply
from tests.helpers import CAMERA, contents, render_boxes

SCENES = {
    "1": [((0.04, 0.12, 0.06), 0.5, 0.05, 0)],
    "2": [((0.15, 0.15, 0.05), 0.5, 0, 0)],
    "10": [],
}


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """With no camera pose. The last frame has no depth."""
    folder = tmp_path_factory.mktemp("frames")
    for part in ("color", "depth"):
        (folder / part).mkdir()
    for name, boxes in (SCENES | {"dark": []}).items():
        frame, _ = render_boxes(boxes)
        Image.fromarray(frame.color).save(folder / "color" / f"{name}.png")
        units = CAMERA.depth_to_units(frame.depth * (name != "dark"))
        Image.fromarray(units).save(folder / "depth" / f"{name}.png")
    camera = {key: getattr(CAMERA, key) for key in ("fx", "fy", "cx", "cy", "depth_scale")}
    (folder / "camera.json").write_text(json.dumps(camera))
    return folder


def test_it_lists_shapes_and_grasps_in_the_cameras_frame_or_says_why_not(jostle, frames, tmp_path):
    status, out, _ = jostle("grasp", frames, "--json", "--out", tmp_path)
    narrow, wide, empty, dark = items = json.loads(out)
    assert status == 0 and [item["frame"] for item in items] == ["1", "2", "10", "dark"]

    (shape,) = narrow["shapes"]
    assert shape["class"] == "cuboid"
    np.testing.assert_allclose(sorted(shape["size"].values()), (0.04, 0.06, 0.12), atol=0.006)
    centre = apply(CAMERA.T_world_camera, np.array(shape["T_camera_shape"])[:3, 3])
    np.testing.assert_allclose(centre, (0.5, 0.05, 0.03), atol=0.004)
    qualities = [grasp["quality"] for grasp in narrow["grasps"]]
    assert qualities == sorted(qualities, reverse=True) and narrow["reason"] is None
    best = narrow["grasps"][0]
    T_world_grasp = CAMERA.T_world_camera @ best["T_camera_grasp"]
    np.testing.assert_allclose(T_world_grasp[:2, 3], (0.5, 0.05), atol=0.012)
    assert abs(T_world_grasp[0, 1]) > 0.99 and T_world_grasp[2, 2] < -0.9
    assert 0.045 < best["width"] <= 0.08

    assert wide["shapes"] and not (wide["grasps"] or empty["grasps"] or dark["grasps"])
    assert wide["reason"] and "no object" in empty["reason"] and "no depth" in dark["reason"]
    drawn, plain = (np.array(Image.open(f / "1.png")) for f in (tmp_path, frames / "color"))
    assert 1000 < (drawn != plain).any(axis=2).sum() < 30_000


def test_a_part_is_named_in_any_case_and_an_unknown_one_is_refused(jostle, frames):
    assert "1: 1 cuboid. No grasp: no ring is seen" in jostle("grasp", frames, "--part", "Ring")[1]
    status, _, error = jostle("grasp", frames, "--part", "handle")
    assert status == 1 and "choose from cuboid" in error


def test_its_pictures_replace_none_of_the_users_files(jostle, frames):
    before = contents(frames)
    status, _, error = jostle("grasp", frames, "--out", frames / "color")
    assert status == 1 and "already there" in error and contents(frames) == before
