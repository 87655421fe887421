"""`verify` names what has been deleted whole, which leaves no checksum to fail."""

import shutil
from pathlib import Path

import pytest

from jostle.models.starters import starter_folder
from jostle.storage.inspection import verify
from jostle.storage.store import Store
from tests.helpers import tiny_episode, tiny_labels, verdict


def add(store, seed):
    name = store.add_episode(tiny_episode(seed, frames=1))
    store.add_labels(name, tiny_labels(frames=1), "starter", {})
    return name


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    store = Store.create(tmp_path_factory.mktemp("made"))
    for seed in range(3):
        add(store, seed)
    store.add_labels("episode-000000", tiny_labels(1, 1), "starter", {})
    store.models.add(starter_folder("msmformer"), verdict(True), 3)
    store.models.rollback()
    return store.path


@pytest.fixture
def store(made, tmp_path):
    return Store(shutil.copytree(made, tmp_path / "store"))


def delete(store, *paths):
    for path in paths:
        shutil.rmtree(store.path / path)


def delete_episode(store, name):
    delete(store, f"episodes/{name}", f"labels/{name}")


@pytest.mark.parametrize("name", ["episode-000001", "episode-000002"])
def test_an_episode_deleted_with_its_labels_is_named_until_it_is_forgotten(jostle, store, name):
    delete_episode(store, name)
    delete(store, "work")
    assert add(Store.create(store.path), 9) == "episode-000003"
    code, output, error = jostle("verify", store.path)
    assert (code, output) == (1, f"{store.episode_folder(name)}: deleted\n")
    assert "--forget-deleted" in error
    assert jostle("verify", store.path, "--forget-deleted")[0] == 0 and verify(store) == []
    assert store.record(add(store, 10)).number == 4


@pytest.mark.parametrize(
    "path",
    ["labels/episode-000000/v2", "labels/episode-000001/v1", "models/model-0001", "choices/000001"],
)
def test_so_is_any_other_group(store, path):
    delete(store, path)
    assert verify(store) == [f"{store.path / path}: deleted"]


def test_no_new_model_hides_a_deleted_one(store):
    delete(store, "models/model-0001", "choices/000001")
    assert store.models.add(starter_folder("msmformer"), verdict(True), 3).name == "model-0002"


@pytest.mark.parametrize(
    ("lost", "said"), [([], "episode-000001: deleted"), (["work"], "1 episode deleted")]
)
def test_a_store_from_before_the_ledger_is_judged_by_its_index_or_numbering(store, lost, said):
    delete_episode(store, "episode-000001")
    delete(store, "ledger", *lost)
    assert [said in line for line in verify(store)] == [True]
    add(Store.create(store.path), 9)
    assert [said in line for line in verify(store)] == [True]
    store.ledger.forget_missing()
    assert verify(store) == []


def test_a_released_store_gets_a_ledger(tmp_path):
    store = Store(shutil.copytree(Path(__file__).parent / "released/0.7", tmp_path / "store"))
    add(Store.create(store.path), 9)
    assert verify(store) == []
    delete(store, "audits/000001")
    assert verify(store) == [f"{store.path / 'audits/000001'}: deleted"]


def test_a_line_cut_short_by_a_kill_raises_no_alarm(store):
    entries = store.path / "ledger/entries"
    entries.write_bytes(entries.read_bytes()[:-4])
    name = add(store, 9)
    assert verify(store) == []
    delete_episode(store, name)
    assert len(verify(store)) == 1
