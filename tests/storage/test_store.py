import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr

from jostle.core.actions import Grasp, Push
from jostle.core.episode import Instance
from jostle.core.errors import InputError, StoreError
from jostle.storage.exclusions import exclude
from jostle.storage.inspection import status, verify
from jostle.storage.records import FORMAT_VERSION
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from tests.helpers import CAMERA, tiny_episode, tiny_labels

ACTIONS = (
    Push(before=0, start=(0.4, 0, 0.02), end=(0.5, 0, 0.02), model="starter", time=5.0),
    Grasp(before=1, position=(0.5, 0, 0.02), success=True, width=0.03, model="starter"),
)


@pytest.fixture
def filled(store):
    store.add_episode(tiny_episode(actions=ACTIONS), "one", "starter", tiny_labels(9).ids)
    store.add_labels("one", tiny_labels(), "starter", {})
    return store


def test_an_episode_comes_back_as_it_went_in(filled):
    episode = Store(filled.path).read_episode("one")
    assert episode.actions == ACTIONS
    for ours, given in zip(episode.frames, tiny_episode().frames, strict=True):
        np.testing.assert_array_equal(ours.color, given.color)
        np.testing.assert_array_equal(ours.depth, given.depth)
        np.testing.assert_array_equal(
            ours.calibration.T_world_camera, given.calibration.T_world_camera
        )
        assert ours.time == given.time
    np.testing.assert_array_equal(read_truth(filled, "one"), tiny_labels(9).ids)
    assert verify(filled) == []


@pytest.mark.filterwarnings("error")
def test_plain_zarr_opens_the_store_with_no_warning(filled):
    root = zarr.open_group(filled.path, mode="r")
    assert root.attrs["jostle_format"] == FORMAT_VERSION
    np.testing.assert_array_equal(root["episodes/one/color"][1], tiny_episode().frames[1].color)
    np.testing.assert_array_equal(root["labels/one/v1/ids"][:], tiny_labels().ids)
    assert root["episodes/one"].attrs["actions"][0]["model"] == "starter"


def test_arrays_use_only_the_codecs_of_the_zarr_specification(filled):
    nodes = [json.loads(file.read_text()) for file in filled.path.rglob("zarr.json")]
    shards = [codec for node in nodes for codec in node.get("codecs", ())]
    assert [shard["name"] for shard in shards] == ["sharding_indexed"] * 5
    names = {codec["name"] for shard in shards for codec in shard["configuration"]["codecs"]}
    assert names <= {"blosc", "bytes", "crc32c", "gzip", "transpose", "zstd"}


def test_reading_leaves_the_users_zarr_config_alone(store):
    before = zarr.config.get("codec_pipeline.path")
    store.read_frames(store.add_episode(tiny_episode(frames=7)))
    assert zarr.config.get("codec_pipeline.path") == before


def test_new_labels_keep_the_old(filled):
    assert filled.add_labels("one", tiny_labels(1), "starter", {}) == 2
    np.testing.assert_array_equal(filled.read_labels("one").ids, tiny_labels(1).ids)
    np.testing.assert_array_equal(filled.read_labels("one", 1).unsure, tiny_labels().unsure)


def test_instances_are_kept_with_their_version(filled):
    instances = (Instance(3, 0.25, "it shows in only one frame"),)
    filled.add_labels("one", replace(tiny_labels(), instances=instances), "starter", {})
    assert filled.read_labels("one").instances == instances
    assert filled.read_labels("one", 1).instances == ()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("release", ["0.1", "0.5", "0.7", "0.10"])
def test_a_store_that_a_release_wrote_opens_whole(tmp_path, release):
    store = Store(shutil.copytree(Path(__file__).parent / "released" / release, tmp_path / "store"))
    episode, labels = store.read_episode("one"), store.read_labels("one")
    assert episode.actions == ACTIONS[:1]
    assert episode.robot_masks is None and labels.repeats == ()
    np.testing.assert_allclose(episode.frames[0].calibration.T_world_camera, CAMERA.T_world_camera)
    np.testing.assert_array_equal(episode.frames[0].color, tiny_episode(frames=1).frames[0].color)
    np.testing.assert_array_equal(labels.ids, tiny_labels(frames=1).ids)
    np.testing.assert_array_equal(labels.unsure, tiny_labels(frames=1).unsure)
    assert verify(store) == []


@pytest.mark.parametrize(
    ("release", "write"),
    [
        ("0.1", lambda store: store.add_episode(tiny_episode())),
        ("0.1", lambda store: store.add_labels("one", tiny_labels(frames=1), "starter", {})),
        ("0.2", lambda store: store.models.rollback()),
        ("0.5", lambda store: exclude(store, ["one"])),
        ("0.10", lambda store: store.add_episode(tiny_episode(1))),
    ],
)
def test_an_old_store_is_migrated_by_any_write_and_not_by_reading(tmp_path, release, write):
    store = Store(shutil.copytree(Path(__file__).parent / "released" / release, tmp_path / "store"))
    zarr.open_group(store.path).attrs["owner"] = "the lab"
    assert verify(store) == []
    assert zarr.open_group(store.path).attrs["jostle_format"] < FORMAT_VERSION
    write(store)
    attributes = dict(zarr.open_group(store.path).attrs)
    assert attributes == {"jostle_format": FORMAT_VERSION, "owner": "the lab"}
    assert verify(store) == []


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [flip_a_byte, lambda p: p.unlink(), lambda p: p.write_bytes(b"")])
@pytest.mark.parametrize(
    ("part", "file"),
    [
        ("labels/one/v1/ids", "c/0/0/0"),
        ("episodes/one/color", "c/0/0/0/0"),
        ("episodes/one/depth", "zarr.json"),
        ("models/starter", "model.safetensors"),
    ],
)
def test_damage_is_named_and_never_read_as_data(filled, harm, part, file):
    harm(filled.path / part / file)
    with pytest.raises(StoreError, match=part):
        filled.read_frames("one"), filled.read_labels("one"), filled.models.folder("starter")
    assert [part in problem for problem in verify(filled)] == [True]


def test_damage_that_only_other_readers_would_meet_is_named_too(filled):
    shard = filled.path / "labels/one/v1/ids/c/0/0/0"
    shard.write_bytes(shard.read_bytes()[:-4] + b"crc?")
    assert len(verify(filled)) == 1


def test_an_edited_calibration_is_noticed(filled):
    path = filled.path / "episodes/one/zarr.json"
    path.write_text(path.read_text().replace('"fx": 60.0', '"fx": 61.0'))
    with pytest.raises(StoreError, match="damaged"):
        filled.read_episode("one")


def test_a_newer_format_is_refused(store):
    path = store.path / "zarr.json"
    metadata = json.loads(path.read_text())
    path.write_text(json.dumps(metadata | {"attributes": {"jostle_format": FORMAT_VERSION + 1}}))
    with pytest.raises(StoreError, match="newer"):
        Store.create(store.path)


def test_a_folder_of_other_files_is_not_made_a_store(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="not empty"):
        Store.create(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_writer_killed_before_its_rename_leaves_no_episode(store):
    script = (
        "import os, pathlib, sys; from jostle.storage.store import Store;"
        "from tests.helpers import tiny_episode; store = Store(pathlib.Path(sys.argv[1]));"
        "pathlib.Path.rename = lambda *_: os.kill(os.getpid(), 9);"
        "store.add_episode(tiny_episode())"
    )
    assert subprocess.run([sys.executable, "-c", script, store.path]).returncode == -9
    assert store.episodes() == []
    assert list(store.work.glob("staging/*/color"))
    assert store.add_episode(tiny_episode()) == "episode-000000"
    assert not list(store.work.glob("staging/*"))


def test_writers_at_once_get_their_own_numbers_and_a_quarter_is_held_out(store):
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda seed: store.add_episode(tiny_episode(seed)), range(8)))
    assert sorted(store.record(name).number for name in names) == list(range(8))
    assert status(store)["validation_episodes"] == 2
    assert verify(store) == []


@pytest.mark.parametrize("name", ["../x", ".hidden", "zarr.json", "a\nb", "x" * 201])
def test_names_that_a_store_cannot_hold_are_refused(store, name):
    with pytest.raises(InputError, match="cannot name"):
        store.add_episode(tiny_episode(), name)


def test_a_store_can_be_moved(filled, tmp_path):
    moved = Store(shutil.move(filled.path, tmp_path / "elsewhere"))
    assert verify(moved) == []
    assert moved.labeled() == ["one"]


def test_no_episode_inherits_the_labels_of_a_deleted_one(store):
    name = store.add_episode(tiny_episode())
    store.add_labels(name, tiny_labels(), "starter", {})
    shutil.rmtree(store.episode_folder(name))
    assert store.add_episode(tiny_episode(1)) != name
    assert store.labeled() == []
    assert [name in problem for problem in verify(store)] == [True]
