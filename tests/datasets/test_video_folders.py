"""Frames folders that are videos: their length, and a pose for each frame."""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import jostle as api
from jostle.core.transforms import look_at
from jostle.datasets.read.frames_folder import check_extent
from jostle.datasets.read.importing import import_sources
from tests.helpers import tiny_labels, write_frames_folder

NAMES = "1", "2", "10"
POSES = {name: look_at((0.8, int(name) / 70, 0.7), (0.5, 0, 0)).tolist() for name in NAMES}


def posed_folder(folder, poses=POSES):
    (write_frames_folder(folder) / "poses.json").write_text(json.dumps(poses))
    return folder


def test_poses_and_repeats_come_back_from_the_store_and_its_export(jostle, store, tmp_path):
    folder = posed_folder(tmp_path / "a", dict(reversed(POSES.items())) | {"deleted": None})
    assert jostle("import", store.path, folder)[0] == 0
    store.add_labels("a", replace(tiny_labels(), repeats=(1,)), "starter", {})
    assert jostle("export", store.path, tmp_path / "out")[0] == 0
    exported = tmp_path / "out/a"
    for episode in api.read_frames(folder), store.read_episode("a"), api.read_frames(exported):
        poses = [frame.calibration.T_world_camera.tolist() for frame in episode.frames]
        assert poses == list(POSES.values())
    np.testing.assert_array_equal(Image.open(exported / "label/2.png"), tiny_labels().ids[1])
    assert import_sources(store.path, [exported]).repeats == {"a": "a"}
    other = posed_folder(tmp_path / "b", POSES | {"10": POSES["1"]})
    assert import_sources(store.path, [other]).added == ["b"]


@pytest.mark.parametrize(
    ("poses", "cause"),
    [
        (list(POSES.values()), "map each frame's name"),
        ({f"{name}.png": pose for name, pose in POSES.items()}, "'1' has no pose"),
        (POSES | {"2": POSES["2"][:3]}, "'2': a pose is 4 rows"),
        (POSES | {"2": np.full((4, 4), -np.inf).tolist()}, "'2': a pose is 4 rows of 4 finite"),
        (POSES | {"10": np.transpose(POSES["10"]).tolist()}, "'10': the last row"),
        (POSES | {"1": np.diag([1, 1, -1, 1]).tolist()}, "not a rotation"),
    ],
)
def test_bad_poses_are_refused_with_the_frame_and_the_cause(jostle, tmp_path, poses, cause):
    code, _, error = jostle("import", tmp_path / "new", posed_folder(tmp_path / "a", poses))
    assert code == 1 and "poses.json" in error and cause in error
    assert not (tmp_path / "new").exists()


def test_a_fixed_pose_beside_poses_is_refused(tmp_path):
    camera = posed_folder(tmp_path / "a") / "camera.json"
    camera.write_text(json.dumps(json.loads(camera.read_text()) | {"T_world_camera": POSES["1"]}))
    with pytest.raises(api.JostleError, match="remove one"):
        api.read_frames(camera.parent)


def test_a_long_folder_opens_unread_but_is_imported_only_if_all_of_it_reads(jostle, tmp_path):
    folder = write_frames_folder(tmp_path / "a", [str(index) for index in range(24)])
    (folder / "color/5.png").write_bytes(b"")
    assert len(api.read_frames(folder).frames) == 24
    assert "5.png" in jostle("import", tmp_path / "new", folder)[2]
    assert not (tmp_path / "new").exists()


def test_the_limits_of_an_episode():
    check_extent(20_000, (720, 1280))
    for frames, shape in (20_001, (48, 64)), (10_000, (1080, 1920)):
        with pytest.raises(api.JostleError, match="at most 20,000 frames and 20 gigapixels"):
            check_extent(frames, shape)


def test_a_checksum_in_common_by_chance_is_no_shared_frame(store, tmp_path):
    folders = [write_frames_folder(tmp_path / name, seed=ord(name)) for name in "abc"]
    for folder in folders:
        # Any bytes that end with their own CRC-32 have the same CRC-32.
        start = np.array(Image.open(file := folder / "color/1.png")).tobytes()[:-4]
        pixels = start + zlib.crc32(start).to_bytes(4, "little")
        Image.frombytes("RGB", (64, 48), pixels).save(file)
    for sources in folders[:2], folders[2:]:
        assert import_sources(store.path, sources).shares == {}
    checksums = {store.record(name).checksums["color"][0] for name in "abc"}
    assert len(checksums) == 1
