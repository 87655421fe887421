"""`import`, `segment`, `evaluate` and `status`, on small made-up folders."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.helpers import contents, write_frames_folder


@pytest.fixture
def source(tmp_path):
    return write_frames_folder(tmp_path / "scène 1")


def edit(name, old, new):
    return lambda folder: (folder / name).write_text((folder / name).read_text().replace(old, new))


def image(name, pixels):
    return lambda folder: Image.fromarray(pixels).save(folder / name)


def cut_off(folder):
    path = folder / "color/10.png"
    path.write_bytes(path.read_bytes()[:2000])


FAULTS = [
    (lambda f: (f / "camera.json").unlink(), "camera.json", "No such file"),
    (lambda f: (f / "depth/2.png").unlink(), "depth/2.png", "missing"),
    (lambda f: (f / "color/2.png").unlink(), "color/2.png", "missing"),
    (lambda f: (f / "label/2.png").unlink(), "label/2.png", "missing"),
    (lambda f: shutil.rmtree(f / "depth"), "depth", "no such folder"),
    (lambda f: shutil.copy(f / "color/2.png", f / "color/2.jpg"), "2.jpg", "two files"),
    (image("depth/10.png", np.ones((40, 64), np.uint16)), "depth/10.png", "64x40"),
    (image("color/10.png", np.ones((40, 64, 3), np.uint8)), "color/10.png", "64x40"),
    (image("label/10.png", np.ones((40, 64), np.uint8)), "label/10.png", "64x40"),
    (image("depth/10.png", np.ones((48, 64), np.uint8)), "depth/10.png", "16-bit"),
    (cut_off, "color/10.png", "cut off"),
    (edit("camera.json", "}", ""), "camera.json", "not valid JSON"),
    (edit("camera.json", '"fx"', '"f"'), "camera.json", "fx"),
    (edit("camera.json", '"fy": 60', '"fy": NaN'), "camera.json", "fy"),
    (edit("camera.json", '"fy": 60', '"fy": 60, "fy": 70'), "camera.json", "twice"),
    (edit("camera.json", "31.5", "320"), "camera.json", "outside"),
    (edit("camera.json", "0.00025", "1"), "camera.json", "m away"),
    (edit("camera.json", "}", f', "T_world_camera": {[[1] * 4] * 4}}}'), "camera.json", "last row"),
    (edit("actions.json", '"before": 0', '"before": 3'), "actions.json", "frame 3"),
    (edit("camera.json", "}", ', "T_camera_world": []}'), "camera.json", "T_world_camera"),
    (edit("actions.json", "kind", "type"), "actions.json", "kind"),
    (edit("actions.json", "push", "poke"), "actions.json", "poke"),
]


@pytest.mark.parametrize(("spoil", "file", "cause"), FAULTS)
def test_a_bad_source_gets_one_line_and_changes_nothing(jostle, store, source, spoil, file, cause):
    good = write_frames_folder(source.parent / "good")
    spoil(source)
    before = contents(store.path)
    code, _, error = jostle("import", store.path, good, source)
    assert code == 1
    assert error.count("\n") == 1 and file in error and cause in error
    assert contents(store.path) == before


def test_a_failed_import_makes_no_store(jostle, tmp_path):
    assert jostle("import", tmp_path / "new", tmp_path / "absent")[0] == 1
    assert not (tmp_path / "new").exists()


def test_importing_twice_adds_nothing_but_a_namesake_is_refused(jostle, store, source):
    assert [jostle("import", store.path, source)[0] for _ in range(2)] == [0, 0]
    facts = json.loads(jostle("status", store.path, "--json")[1])
    assert (facts["episodes"], facts["frames"], facts["labeled_episodes"]) == (1, 3, 0)
    namesake = write_frames_folder(source.parent / "other" / source.name, seed=1)
    assert "different episode" in jostle("import", store.path, namesake)[2]
    assert "one name" in jostle("import", store.path, source, namesake)[2]


def test_label_gets_through_frames_that_show_nothing_sensible(jostle, store, source):
    jostle("import", store.path, source)
    assert "Labelled 1" in jostle("label", store.path)[1]
    assert "Labelled 0" in jostle("label", store.path)[1]
    assert "Labelled 1" in jostle("label", store.path, "--again")[1]
    assert store.label_versions(source.name) == [1, 2]


def test_segment_replaces_only_its_own_files(jostle, source, tmp_path):
    for _ in range(2):
        assert jostle("segment", source, tmp_path / "out", "--model", "depth")[0] == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "1.png",
        "10.png",
        "2.png",
    ]
    before = contents(source)
    assert jostle("segment", source, source / "label", "--model", "depth")[0] == 1
    assert contents(source) == before


def test_evaluate_prints_the_fixed_keys_and_needs_every_prediction(jostle, source, tmp_path):
    scores = json.loads(jostle("evaluate", source / "label", source, "--json")[1])
    keys = [f"{kind}_{part}" for kind in ("overlap", "boundary") for part in "prf"]
    assert scores == dict.fromkeys([*keys, "pct75"], 100)
    partial = shutil.copytree(source / "label", tmp_path / "partial")
    (partial / "2.png").unlink()
    assert "2.png: missing" in jostle("evaluate", partial, source / "label")[2]
