"""Stores that span disks, and commands that share a folder."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from jostle.core.errors import DiskFull, StoreRefused
from jostle.datasets import images
from jostle.datasets.own_images import OwnImages
from jostle.models.starters import starter_folder
from jostle.storage.disk_space import check_free_space
from jostle.storage.exclusions import exclude, include
from jostle.storage.inspection import verify
from jostle.storage.store import Store
from tests.helpers import tiny_episode, tiny_labels, verdict


@pytest.fixture
def other_disk(tmp_path):
    memory = Path("/dev/shm")
    if not memory.is_dir() or memory.stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("no second file system")
    with tempfile.TemporaryDirectory(dir=memory) as folder:
        yield Path(folder)


def spanning(path, part, disk):
    path.mkdir()
    (path / part).symlink_to(disk)
    return Store.create(path)


@pytest.mark.parametrize("part", ["episodes", "labels", "models", "work"])
def test_any_part_of_a_store_may_be_a_link_to_another_disk(tmp_path, other_disk, part):
    store = spanning(tmp_path / "store", part, other_disk)
    names = [store.add_episode(tiny_episode(seed)) for seed in range(2)]
    store.add_labels(names[0], tiny_labels(), "starter", {})
    store.models.add(starter_folder("msmformer"), verdict(True), 1)
    assert exclude(store, names) == include(store, names) == store.episodes()
    assert [store.record(name).number for name in names] == [0, 1]
    np.testing.assert_array_equal(store.read_labels(names[0]).ids, tiny_labels().ids)
    assert store.models.current().name == "model-0001" and verify(store) == []
    assert not list(other_disk.rglob(".*"))


def test_the_other_disk_is_watched_too(jostle, tmp_path, other_disk, monkeypatch):
    (disk := other_disk / "episodes").mkdir()
    store = spanning(tmp_path / "store", "episodes", disk)
    store.add_labels(store.add_episode(tiny_episode()), tiny_labels(), "starter", {})
    assert "not for this" in jostle("export", store.path, disk / "out")[2]
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: SimpleNamespace(free=1e12 * (path.resolve() != disk))
    )
    with pytest.raises(DiskFull, match="episodes"):
        check_free_space(store.path, 1)
    shutil.rmtree(disk)
    with pytest.raises(StoreRefused, match="is it mounted"):
        Store(store.path)


def write(folder, value, meanwhile=lambda: None):
    def save(path, **options):
        images.write_label(path, np.full((4, 4), value), **options)
        meanwhile()

    OwnImages(folder, "jostle segment", []).write(str(value), save)


def written(folder):
    return {path.name: images.read_label(path).max() for path in folder.iterdir()}


def test_a_write_in_the_midst_of_another_takes_nothing_from_it(tmp_path):
    write(tmp_path, 1, meanwhile=partial(write, tmp_path, 2))
    assert written(tmp_path) == {"1.png": 1, "2.png": 2}


def test_many_writers_share_one_folder(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(write, tmp_path), range(200)))
    assert written(tmp_path) == {f"{value}.png": value for value in range(200)}
