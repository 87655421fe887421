"""What a store must do to last many nights: stay quick, stay small, and survive a power cut."""

import os
import shutil

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from jostle.core.errors import StoreError
from jostle.models.starters import WEIGHTS, starter_folder
from jostle.storage.inspection import status, verify
from jostle.storage.store import Store
from jostle.storage.zarr import groups
from jostle.storage.zarr.arrays import ArrayWriter
from tests.helpers import tiny_episode, tiny_labels, verdict


def test_every_file_and_folder_is_synced_before_its_commit_returns(tmp_path, monkeypatch):
    synced, fsync = {}, os.fsync

    def recording(descriptor):
        stat = os.fstat(descriptor)
        synced[stat.st_ino] = stat.st_mtime_ns
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", recording)
    store = Store.create(tmp_path / "store")
    for commit in (
        lambda: store.add_episode(tiny_episode(), "a"),
        lambda: store.add_labels("a", tiny_labels(), "starter", {}),
        lambda: store.models.add(starter_folder("msmformer"), verdict(True), 1),
        store.models.rollback,
    ):
        commit()
        for path in [tmp_path, *tmp_path.rglob("*")]:
            if not path.is_relative_to(store.work):
                assert synced.get(path.stat().st_ino) == path.stat().st_mtime_ns, path


def test_adding_and_status_open_no_other_episode(store, monkeypatch):
    for seed in range(3):
        store.add_episode(tiny_episode(seed))
    monkeypatch.setattr(Store, "record", None)
    assert status(store)["frames"] == 9
    monkeypatch.setattr(groups, "children", None)
    assert store.add_episode(tiny_episode()) == "episode-000003"


@pytest.mark.parametrize(
    "harm",
    [
        lambda work: shutil.rmtree(work),
        lambda work: (work / "index").write_bytes((work / "index").read_bytes()[:-7]),
        lambda work: [(work / name).write_bytes(b"\0\xff[1]\n7") for name in ("index", "count")],
    ],
)
def test_the_index_mends_itself(store, harm):
    for frames in (1, 2):
        store.add_episode(tiny_episode(frames=frames))
    harm(store.work)
    assert status(store)["frames"] == 3
    assert Store.create(store.path).add_episode(tiny_episode(frames=4)) == "episode-000002"
    assert status(store)["frames"] == 7


def test_the_index_follows_an_episode_that_is_deleted_and_replaced(store):
    store.add_episode(tiny_episode(frames=2), "a")
    shutil.rmtree(store.episode_folder("a"))
    assert status(store)["frames"] == 0
    store.add_episode(tiny_episode(frames=5), "a")
    assert status(store)["frames"] == 5


def test_only_old_refused_models_that_nobody_chose_lose_their_weights(store):
    models = store.models
    names = [models.add(starter_folder("msmformer"), verdict(i == 1), i).name for i in range(6)]
    models.use(names[2])
    released = models.record(names[3]).model_copy(update={"expendable": False})
    groups.write_record(models.folder(names[3]), released)
    models.discard_refused(keep=1)
    gone = [name for name in names if not (store.path / "models" / name / WEIGHTS).exists()]
    assert gone == [names[0], names[4]] and verify(store) == []
    assert [each["name"] for each in status(store)["models"] if each["discarded"]] == gone
    with pytest.raises(StoreError, match="discarded"):
        models.use(names[0])


def test_a_damaged_record_of_one_model_holds_up_no_other(store):
    first = store.models.add(starter_folder("msmformer"), verdict(False), 1).name
    (store.models.folder(first) / "zarr.json").write_text("{")
    assert store.models.add(starter_folder("msmformer"), verdict(True), 2).name == "model-0002"
    assert status(store)["current_model"] == "model-0002"
    assert [first in line for line in verify(store)] == [True]


@given(
    st.tuples(st.integers(1, 3), st.integers(32, 40), st.integers(32, 40)), st.booleans(), st.data()
)
def test_plain_zarr_reads_back_exactly_what_was_written(tmp_path_factory, shape, colored, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    dtype = np.uint8 if colored else np.uint16
    images = rng.integers(0, np.iinfo(dtype).max, shape + (3,) * colored, dtype, endpoint=True)
    images = np.array(images, order=data.draw(st.sampled_from("CF")))
    path = tmp_path_factory.mktemp("array") / ("color" if colored else "depth")
    writer = ArrayWriter(path.parent, len(images))
    for image in images:
        writer.add(path.name, image)
    np.testing.assert_array_equal(zarr.open_array(path, mode="r")[:], images)
