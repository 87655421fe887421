"""What holds for every format: the card, what is left out, and what is left alone."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from jostle.core.episode import EpisodeLabels
from jostle.core.errors import InputError, StoreError
from jostle.datasets.export.job import FORMATS, export
from jostle.finetune.selection import choose_episodes
from jostle.storage.store import Store
from tests import shapes
from tests.helpers import contents, tiny_episode, tiny_labels


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return shapes.fill(Store.create(tmp_path_factory.mktemp("drawn")))


@pytest.fixture
def own(drawn, tmp_path):
    return Store(shutil.copytree(drawn.path, tmp_path / "own"))


@pytest.mark.parametrize("format", FORMATS)
def test_the_card_has_the_gates_split_and_counts_what_is_left_out(jostle, own, tmp_path, format):
    labels = own.read_labels("first")
    labels.unsure[1] |= labels.ids[1] > 0
    labels.ids[2], labels.unsure[2] = 0, False
    own.add_labels("first", labels, "model-0001", {"flow": "raft"})
    own.add_episode(tiny_episode(), "waiting")
    jostle("exclude", own.path, "last")
    out = tmp_path / "new/out"
    assert jostle("export", own.path, out, "--format", format.upper())[0] == 0

    card, lost = json.loads((out / "datacard.json").read_text()), format not in ("frames", "davis")
    assert (card["counts"]["frames"], card["counts"]["frames_left_out"]) == (9 - lost, lost)
    assert card["episodes_left_out"] == {"excluded": ["last"], "unlabeled": ["waiting"]}
    by_split = ({e["name"] for e in card["episodes"] if e["split"] == s} for s in card["splits"])
    assert list(by_split) == list(map(set, choose_episodes(own)))
    (first,) = (each for each in card["episodes"] if each["name"] == "first")
    assert (first["label_version"], first["model"]) == (2, "model-0001")
    assert card["settings"][first["settings"]] == {"flow": "raft"}
    assert "| validation | 1 | 3 | 0 |" in (out / "datacard.md").read_text()
    depths = [p for p in out.rglob("*.png") if "depth" in str(p.relative_to(out)).lower()]
    assert len(depths) == 9 - lost
    assert [path.name for path in out.parent.iterdir()] == ["out"] and not list(out.rglob(".*"))


@pytest.mark.parametrize("format", FORMATS)
def test_a_users_files_are_never_replaced(drawn, tmp_path, format):
    (tmp_path / "notes.txt").write_text("mine")
    export(drawn, tmp_path, format)
    before = contents(tmp_path)
    assert before[tmp_path / "notes.txt"] == b"mine"
    with pytest.raises(InputError, match="already there"):
        export(drawn, tmp_path, format)
    assert contents(tmp_path) == before


def test_nor_is_one_that_appears_meanwhile(drawn, tmp_path):
    def intrude(*_):
        (tmp_path / "out").mkdir(exist_ok=True)
        (tmp_path / "out/data.yaml").write_text("mine")

    with pytest.raises(InputError, match=r"data\.yaml: already there"):
        export(drawn, tmp_path / "out", "yolo", intrude)
    assert contents(tmp_path) == {tmp_path / "out/data.yaml": b"mine"}


def test_what_a_run_adds_meanwhile_is_not_mixed_in(own, tmp_path):
    def run(*_):
        assert not (tmp_path / "out").exists()
        if "late" not in own.episodes():
            shapes.add_drawings(own, "late", 9)

    with own.exclusive("run"):
        assert export(own, tmp_path / "out", "coco", run).total("frames") == 12


def test_a_killed_export_leaves_no_data_set_and_the_next_clears_up(drawn, tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from jostle.storage.store import Store;"
        "from jostle.datasets.export.job import export; store, out = map(Path, sys.argv[1:]);"
        "export(Store(store), out, 'coco', lambda _, done: done > 0.5 and os.kill(os.getpid(), 9))"
    )
    out = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", script, drawn.path, out]).returncode == -9
    assert list(tmp_path.rglob("*.png")) and not out.exists()
    export(drawn, out, "coco")
    assert list(tmp_path.iterdir()) == [out]


def test_damage_stops_it_until_the_episode_is_excluded(jostle, own, tmp_path):
    shutil.rmtree(own.path / "labels/last/v1/unsure/c")
    code, _, error = jostle("export", own.path, tmp_path / "out", "--format", "davis")
    assert code == 1 and "jostle exclude" in error and error.endswith(" last\n")
    assert list(tmp_path.iterdir()) == [own.path]
    jostle("exclude", own.path, "last")
    assert export(own, tmp_path / "out", "davis").total("episodes") == 3


@pytest.mark.parametrize("format", FORMATS)
def test_no_frames_name_writes_outside(store, tmp_path, format):
    names = ("../../../../escaped", str(tmp_path / "escaped"))
    store.add_episode(replace(tiny_episode(frames=2), frame_names=names), "e")
    ids = np.ones((2, 48, 64), np.uint16)
    store.add_labels("e", EpisodeLabels(ids, ids > 1), "starter", {})
    if format == "frames":
        with pytest.raises(StoreError, match="would leave"):
            export(store, tmp_path / "out", format)
    else:
        assert export(store, tmp_path / "out", format).total("frames") == 2
    assert not list(tmp_path.rglob("*escaped*"))


def test_mistakes_are_named(jostle, store, tmp_path):
    store.add_episode(tiny_episode(), "datacard.json")
    assert "no episode is labelled" in jostle("export", store.path, tmp_path / "out")[2]
    unsure = replace(tiny_labels(), unsure=np.ones((3, 48, 64), bool))
    store.add_labels("datacard.json", unsure, "starter", {})
    assert "two things would get this name" in jostle("export", store.path, tmp_path / "out")[2]
    assert "no frame has a sure" in jostle("export", store.path, tmp_path / "o", "--format=yolo")[2]
    assert "inside the store" in jostle("export", store.path, store.path / "out")[2]
    (tmp_path / "file").touch()
    assert "not a folder" in jostle("export", store.path, tmp_path / "file")[2]


def test_a_frames_export_imports_whole_with_its_card_beside_it(jostle, drawn, tmp_path):
    export(drawn, out := tmp_path / "out", "frames")
    assert "Imported 4" in jostle("import", tmp_path / "again", *out.iterdir())[1]
    assert "4 repeats added nothing" in jostle("import", tmp_path / "again", out)[1]
    assert Store(tmp_path / "again").episodes() == drawn.episodes()
