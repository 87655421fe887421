"""Long episodes stream through the store, with their poses, the robot's pixels and repeats."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import zarr

import jostle
from jostle.core.episode import Episode, EpisodeLabels, LabelStream
from jostle.core.errors import InputError, StoreError
from jostle.core.sequences import LazySequence
from jostle.storage.inspection import verify
from jostle.storage.screening import with_skipped_checks
from jostle.storage.zarr import arrays
from tests.helpers import episode_of, tiny_episode, tiny_labels


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(arrays, "_SHARD_FRAMES", 2)


def posed(frame, pose):
    return replace(frame, calibration=replace(frame.calibration, T_world_camera=pose))


def moving_camera(count):
    """Return an episode whose camera rises by a centimetre a frame, and its poses."""
    frames = tiny_episode(frames=count).frames
    poses = [frames[0].calibration.raised(index / 100).T_world_camera for index in range(count)]
    return episode_of(list(map(posed, frames, poses, strict=True))), np.array(poses)


def poses_of(frames):
    return np.array([frame.calibration.T_world_camera for frame in frames])


def test_frames_index_slice_and_pickle_like_a_tuple(store, small_shards):
    given = tiny_episode(frames=5).frames
    frames = store.read_episode(store.add_episode(episode_of(given), "one")).frames
    assert len(frames) == 5 and frames[-1].time == given[-1].time
    for part in np.s_[:], np.s_[::-2], np.s_[1:9], np.s_[3:3]:
        copied = pickle.loads(pickle.dumps(frames[part]))
        assert [frame.time for frame in copied] == [frame.time for frame in given[part]]
    with pytest.raises(IndexError):
        frames[5]
    colors = zarr.open_group(store.path, mode="r")["episodes/one/color"][:]
    np.testing.assert_array_equal(colors, [frame.color for frame in given])


def test_a_lost_shard_spoils_only_its_own_frames(store, small_shards):
    store.add_episode(tiny_episode(frames=5), "one")
    (store.path / "episodes/one/color/c/2/0/0/0").unlink()
    frames = store.read_episode("one").frames
    assert len(list(frames[:4])) == 4
    with pytest.raises(StoreError, match="frame 4"):
        frames[4]
    assert ["frame 4" in problem for problem in verify(store)] == [True]


def test_no_step_holds_a_whole_episode(store, small_shards):
    count, frame = 40, tiny_episode().frames[0]
    color, depth = np.zeros((480, 640, 3), np.uint8), np.ones((480, 640), np.float32)
    frames = LazySequence(count, lambda i: replace(frame, color=color + i, depth=depth.copy()))
    store.read_frames(store.add_episode(tiny_episode()))  # Zarr's own imports are not counted.
    tracemalloc.start()
    try:
        store.add_episode(Episode(frames, tuple(map(str, range(count)))), "long")
        store.add_labels("long", EpisodeLabels.untrusted((count, 480, 640), "dark"), "depth", {})
        skipping = with_skipped_checks(store.read_episode("long").frames, ["timing"])
        assert [each.color[0, 0, 0] for each in skipping] == list(range(count))
        assert verify(store) == []
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < count * color.nbytes * 0.75


def test_each_frame_keeps_its_pose(store):
    episode, poses = moving_camera(3)
    stored = store.read_episode(store.add_episode(episode))
    np.testing.assert_array_equal(poses_of(stored.frames), poses)
    np.testing.assert_array_equal(poses_of(with_skipped_checks(stored.frames, ["timing"])), poses)
    poses[:, 2, 3] += 0.5
    np.testing.assert_array_equal(poses_of(stored.raised(0.5).frames), poses)


def test_poses_for_only_some_frames_are_refused(store):
    first, second = tiny_episode(frames=2).frames
    with pytest.raises(InputError, match="every frame"):
        store.add_episode(episode_of([first, posed(second, None)]))
    assert store.episodes() == []


@pytest.mark.parametrize("array", ["robot", "poses"])
def test_the_robots_pixels_are_kept_and_the_new_arrays_verified(store, array):
    masks = list(tiny_labels().unsure)
    store.add_episode(replace(moving_camera(3)[0], robot_masks=masks), "one")
    np.testing.assert_array_equal(list(store.read_episode("one").robot_masks), masks)
    (store.path / "episodes/one" / array / "c/0/0/0").unlink()
    assert [array in problem for problem in verify(store)] == [True]


def test_a_stream_of_labels_is_stored_with_its_repeats(store, small_shards):
    labels = replace(tiny_labels(frames=5), repeats=(1, 4))
    name = store.add_episode(tiny_episode(frames=5))
    store.add_labels(name, labels.stream(), "starter", {})
    for ours in store.read_labels(name), labels.stream().whole():
        np.testing.assert_array_equal(ours.ids, labels.ids)
        np.testing.assert_array_equal(ours.unsure, labels.unsure)
        assert ours.repeats == (1, 4)
    some = jostle.open_store(store.path).read_labels(name, frames=[3, -1])
    np.testing.assert_array_equal(some.ids, labels.ids[3:])
    assert some.repeats == (1,)
    with pytest.raises(InputError, match="from 0 to 4"):
        jostle.open_store(store.path).read_labels(name, frames=[5])


@pytest.mark.parametrize("count", [2, 4])
def test_a_stream_of_another_length_than_it_states_adds_nothing(store, count):
    name = store.add_episode(tiny_episode())
    stream = LabelStream((3, 48, 64), tiny_labels(frames=count).stream().frames)
    with pytest.raises(ValueError, match=r"shorter|longer"):
        store.add_labels(name, stream, "starter", {})
    assert store.labeled() == []
