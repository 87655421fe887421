"""Input that is plausible but wrong is mended, or refused with its cause, by every way in."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import jostle as api
from jostle.collector.cell import checks
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import InputError
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.store import Store
from jostle.vision.checks.frames import check_frames
from jostle.vision.points import crop_frame, resize_frame
from tests.helpers import CAMERA, render_boxes
from tests.labeling import scenes
from tests.labeling.staging import Stage
from tests.spoiling import delayed, from_aside, turned, wider, with_camera, write_folder

SIDES = (0.07, 0.1, 0.12), (0.09, 0.06, 0.05), (0.05, 0.05, 0.09), (0.06, 0.12, 0.07)
FAULTS = {
    "lens aside": (lambda f, _: from_aside(f), r"not aligned to colour: .* 1[26] mm beside"),
    "lens far aside": (lambda f, _: from_aside(f, 0.06), r"not aligned .* (56|60) mm beside"),
    "wider view": (lambda f, _: wider(f), r"not aligned to colour: .* is 1\.5\d times"),
    "narrower view": (lambda f, _: wider(f, 0.8), r"not aligned to colour: .* 0\.[78]\d times"),
    "mirrored": (lambda f, _: replace(f, depth=f.depth[:, ::-1]), "not aligned .* mirrored"),
    "half size": (lambda f, _: with_camera(f, fx=300, fy=300, cx=160, cy=120), "of 320x240"),
    "other mode": (lambda f, _: with_camera(f, cx=427.2), "of 848x480"),
    "unit too large": (lambda f, _: replace(f, depth=f.depth * 4), "depth unit seems wrong"),
    "unit too small": (lambda f, _: replace(f, depth=f.depth / 4), "depth unit seems wrong"),
    "no table": (lambda f, ids: replace(f, depth=f.depth * (ids > 0)), "table has no depth"),
}
SHARED_FAULTS = {
    "unaligned-labels": "not aligned to colour",
    "unaligned-fov": "field of view",
    "late-depth": "depth is late",
    "half-size-intrinsics": "320x240",
    "depth-unit": "depth unit",
    "table-removed": "table has no depth",
}


@pytest.fixture(scope="module")
def scene():
    """Three frames and their true ids. Another box has moved in each."""
    spots = np.array([(0.42, -0.2), (0.55, -0.08), (0.45, 0.06), (0.58, 0.19)])
    shots = []
    for step in range(3):
        spots[step] += 0.05, -0.03
        boxes = [(sides, x, y, 3 * x) for sides, (x, y) in zip(SIDES, spots, strict=True)]
        shots.append(render_boxes(boxes, step, table=(2.5, 2.5)))
    return tuple(zip(*shots, strict=True))


def assert_refused(jostle, folder, cause, tmp_path):
    out = tmp_path / "out"
    for command in ("import", out, folder), ("segment", folder, out), ("grasp", folder):
        status, printed, error = jostle(*command)
        assert (status, printed) == (1, "") and not out.exists()
        assert str(folder) in error and cause in error


@pytest.mark.parametrize("fault", FAULTS)
def test_one_frame_shows_the_cause(scene, fault):
    spoil, cause = FAULTS[fault]
    with pytest.raises(InputError, match=cause):
        check_frames([spoil(scene[0][0], scene[1][0])])


@pytest.mark.parametrize(("by", "cause"), [(1, "late.* 1 shows .* 0"), (2, "late"), (-1, "early")])
def test_depth_that_is_out_of_step_is_named(scene, by, cause):
    with pytest.raises(InputError, match=cause):
        check_frames(delayed(scene[0], by))


def test_a_long_sequence_is_checked_too(scene):
    frames = [resize_frame(frame, 0.5) for frame in scene[0]] * 20
    check_frames(frames)
    with pytest.raises(InputError, match="out of step"):
        check_frames(frames[:30] + delayed(frames[30:]))


def test_what_is_odd_but_right_is_taken(scene):
    (first, second, third), ids = scene
    kept = np.zeros(ids[0].shape, bool)
    kept[110:340, 90:540] = True
    for frames in (
        [from_aside(first, 0.004)],
        [crop_frame(first, np.s_[170:, 0:])],
        [crop_frame(first, np.s_[0:400, 100:])],
        [replace(first, depth=first.depth * kept)],
        [replace(first, depth=first.depth * (ids[0] == 0))],
        [replace(first, depth=first.depth * 0)],
        [with_camera(replace(first, depth=first.depth * 2.5), fx=1500, fy=1500)],
        [first, replace(first, color=first.color // 30), second],
        [first, replace(first, color=cv2.blur(first.color, (15, 15))), second, third],
    ):
        check_frames(frames)


def test_the_commands_refuse_and_write_nothing(jostle, scene, tmp_path):
    folder = write_folder(tmp_path / "late", delayed(scene[0]))
    assert_refused(jostle, folder, "depth is late", tmp_path)
    with pytest.raises(api.JostleError, match="depth is late"):
        api.read_frames(folder)


def test_the_python_api_refuses(scene):
    frame = from_aside(scene[0][0])
    for call in (
        api.load_segmenter("depth").segment,
        api.load_grasp_planner("depth").plan,
        lambda frame: api.load_labeler("depth").label([frame]),
    ):
        with pytest.raises(api.JostleError, match="not aligned"):
            call(frame)


def test_doctor_checks_the_camera(scene):
    def examine(frame):
        device = SimpleNamespace(reconnect=lambda: None, capture=lambda: frame)
        driver = SimpleNamespace(type="test", name="1", open=lambda: nullcontext(device))
        return checks.camera(CollectorSettings().model_copy(update={"camera": driver}))

    assert examine(scene[0][0]).endswith(", aligned to colour")
    assert "put a few objects" in examine(crop_frame(render_boxes([])[0], np.s_[150:330, 0:]))
    with pytest.raises(InputError, match="not aligned"):
        examine(from_aside(scene[0][0]))


def test_a_check_that_is_skipped_stays_so_in_the_store(jostle, scene, tmp_path):
    far = replace(scene[0][0], depth=scene[0][0].depth * 4)
    folder, store = write_folder(tmp_path / "a", [far], skip_checks=["depth_scale"]), tmp_path / "s"
    assert jostle("import", store, folder)[0] == 0
    check_frames(frames := Store(store).read_episode("a").frames)
    with pytest.raises(InputError, match="not aligned"):
        check_frames([from_aside(frames[0], 0.06)])


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(3, lambda c: c[::-1, ::-1]), (6, np.rot90), (2, np.fliplr), (3, np.array), (8, np.array)],
    ids=["upside down", "on its side", "mirrored", "stray tag", "stray quarter turn"],
)
def test_colour_is_turned_so_that_it_lies_on_the_depth(scene, tmp_path, orientation, stored):
    folder, color = write_folder(tmp_path / "a", scene[0][:1]), scene[0][0].color
    (folder / "color/0.png").unlink()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored(color)).save(folder / "color/0.jpg", exif=exif, quality=95)
    assert np.abs(api.read_frames(folder).frames[0].color - color.astype(int)).mean() < 3


def test_distortion_is_taken_out_and_masks_lie_on_the_files(jostle, scene, tmp_path):
    frame, ids, k1 = scene[0][0], scene[1][0], 0.5
    centre = np.array([319.5, 239.5])
    rays = bent = (np.mgrid[:640, :480].T - centre) / 600
    for _ in range(10):
        rays = bent / (1 + k1 * (rays**2).sum(axis=-1, keepdims=True))
    sources = (600 * rays + centre).astype(np.float32)
    color, depth, truth = (
        cv2.remap(image, sources, None, cv2.INTER_NEAREST)
        for image in (frame.color, frame.depth, ids)
    )
    frames = [replace(frame, color=color, depth=depth)]
    folder = write_folder(tmp_path / "a", frames, [truth], distortion=[k1, 0, 0, 0, 0])

    def overlap(a, b):
        return ((a > 0) & (b > 0)).sum() / ((a > 0) | (b > 0)).sum()

    assert overlap(truth, ids) < 0.85 and overlap(FramesFolder(folder).truth()[0], ids) > 0.97
    read = api.read_frames(folder).frames[0]
    assert np.quantile(np.abs(read.depth - frame.depth)[ids > 0], 0.9) < 0.003
    assert np.abs(read.color - frame.color.astype(int))[ids > 0].mean() < 4
    assert jostle("segment", folder, tmp_path / "out", "--model", "depth")[0] == 0
    found = np.array(Image.open(tmp_path / "out/0.png"))
    assert overlap(found, truth) > overlap(found, ids) + 0.08


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"distortion": [0.1, 0, 0]}, "OpenCV's coefficients"),
        ({"distortion": {"k1": 0.1}}, "OpenCV's coefficients"),
        ({"distortion": [0.1, 0, 0, 0], "distortion_model": "equidistant"}, "equidistant"),
        ({"dist_coeffs": [[0.1, 0, 0, 0, 0]]}, "dist_coeffs"),
        ({"K1": 0.1}, "k1"),
        ({"width": 848, "height": 480}, "848x480"),
        ({"coeffs": [0, 0, 0, 0, 0], "model": "inverse_brown_conrady", "width": 640}, None),
    ],
)
def test_no_word_of_the_camera_file_on_its_lens_is_dropped(scene, tmp_path, keys, cause):
    folder = write_folder(tmp_path / "a", scene[0][:1], **keys)
    with pytest.raises(InputError, match=f"camera.json: .*{cause}") if cause else nullcontext():
        assert len(api.read_frames(folder).frames) == 1


def test_a_sequence_is_found_at_any_depth(jostle, scene, tmp_path):
    for below, frame in zip(("a", "b/c/d/e/f/g/h/i/j"), scene[0], strict=False):
        write_folder(tmp_path / "tree" / below, [frame])
    assert jostle("import", tmp_path / "store", tmp_path / "tree")[0] == 0
    assert Store(tmp_path / "store").episodes() == ["a", "b-c-d-e-f-g-h-i-j"]


@pytest.mark.parametrize("name", SHARED_FAULTS)
def test_the_shared_faults_are_named(jostle, shared, tmp_path, name):
    assert_refused(jostle, shared / "data/faults" / name, SHARED_FAULTS[name], tmp_path)


def test_the_shared_turned_jpegs_are_as_the_clean_folder(shared):
    read = api.read_frames(shared / "data/faults/exif-rotation")
    clean = FramesFolder(shared / "data/episodes/episode-0")
    for frame, name in zip(read.frames, clean.names, strict=False):
        assert np.abs(frame.color - clean.frame(name).color.astype(int)).mean() < 2


def test_no_ordinary_shared_folder_is_refused(shared):
    """`benchmarks/input_checks.py` has every frame of these, and the rendered ones."""
    files = [*(shared / "data").glob("real/*/*/camera.json"), shared / "data/mosd/camera.json"]
    assert len(files) > 10
    for folder in (FramesFolder(file.parent) for file in files):
        check_frames([folder.frame(name) for name in folder.names[:3]])


@pytest.mark.parametrize(
    "turns",
    [((6, -4, 20), (-5, 6, -22)), np.outer((0, -20), CAMERA.T_world_camera[2, :3])],
    ids=["any way", "about the vertical"],
)
def test_a_camera_that_turns_far_confirms_nothing(turns):
    with Stage(24) as stage:
        stage.put(stage.printed(scenes.CARTON, 51), 0.48, -0.08)
        stage.put(scenes.BLOCK, 0.49, -0.005)
        stage.put(scenes.CUP, 0.42, 0.06)
        stage.shoot()
        (frame,) = stage.scene().episode.frames
    labels = api.load_labeler("depth").label([turned(frame, each) for each in turns])
    assert labels.instances
    assert not any(each.confirmed for each in labels.instances)


def test_the_shared_turning_camera_confirms_nothing(shared):
    labels = api.load_labeler().label(api.read_frames(shared / "data/faults/turning-camera"))
    assert len(labels.instances) >= 4 and not any(each.confirmed for each in labels.instances)
