"""Frames that come twice stay in one split, and the robot's labels never become truth."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from jostle.core.errors import InputError
from jostle.datasets.export.job import export
from jostle.finetune.gate.checks import read_own_frames
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from tests import shapes
from tests.helpers import contents, tiny_episode, tiny_labels, write_frames_folder


@pytest.fixture
def cut(tmp_path):
    """Makes a folder of some frames of one long take, numbered anew."""
    take = write_frames_folder(tmp_path / "take", [str(index) for index in range(12)])

    def make(name, indices):
        for part in ("color", "depth"):
            (folder := tmp_path / name / part).mkdir(parents=True)
            for at, index in enumerate(indices):
                shutil.copy(take / part / f"{index}.png", folder / f"{name}{at}.png")
        shutil.copy(take / "camera.json", tmp_path / name)
        return tmp_path / name

    return make


def splits(store):
    return {name: store.record(name).split for name in store.episodes()}


@pytest.mark.parametrize("at_once", [False, True])
def test_the_same_frames_under_another_name_add_nothing(jostle, store, cut, at_once):
    first, copy = cut("a", [0, 1]), cut("b", [0, 1])
    if not at_once:
        jostle("import", store.path, first)
    assert "b is a repeat of a" in jostle("import", store.path, *[first] * at_once, copy)[1]
    assert store.episodes() == ["a"]


def test_an_overlapping_sequence_takes_the_split_of_what_it_overlaps(jostle, store, cut):
    jostle("import", store.path, cut("a", [0, 1, 2]))
    assert "b shares frames with a" in jostle("import", store.path, cut("b", [2, 3]))[1]
    assert splits(store) == {"a": "train", "b": "train"}


def test_sources_that_are_linked_through_a_later_one_share_a_split(jostle, store, cut):
    frames = {"a": [0], "b": [2, 3], "c": [5, 6], "d": [3, 4, 5], "e": [9]}
    jostle("import", store.path, *(cut(name, frames[name]) for name in frames))
    assert [name for name, split in splits(store).items() if split == "train"] == ["a", "e"]


def test_a_sequence_that_overlaps_both_splits_is_refused(jostle, store, cut):
    jostle("import", store.path, cut("a", [0, 1]), cut("b", [2, 3]))
    before = contents(store.path)
    code, _, error = jostle("import", store.path, cut("new", [8]), cut("c", [1, 2]))
    assert code == 1 and "'a' and the held-out 'b'" in error and contents(store.path) == before


def test_a_copy_with_jpeg_colour_or_another_camera_is_added_to_the_same_split(jostle, store, cut):
    a, b, c = (cut(name, [0, 1]) for name in "abc")
    for file in list(b.glob("color/*")):
        Image.open(file).save(file.with_suffix(".jpg")), file.unlink()
    (c / "camera.json").write_text((c / "camera.json").read_text().replace('"fx": 60', '"fx": 61'))
    jostle("import", store.path, a, b, c)
    assert splits(store) == dict.fromkeys("abc", "train")


def test_a_frame_with_no_depth_links_nothing(jostle, store, cut):
    for name, indices in (("a", [0, 1]), ("b", [2, 3])):
        folder = cut(name, indices)
        Image.fromarray(np.zeros((48, 64), np.uint16)).save(folder / f"depth/{name}1.png")
        jostle("import", store.path, folder)
    assert splits(store) == {"a": "train", "b": "validation"}


@pytest.mark.parametrize("first", ["starter", None])
def test_a_store_with_a_frame_in_both_splits_holds_neither_out(jostle, store, tmp_path, first):
    seeds = {"a": 0, "copy": 0, "c": 2, "d": 3, "e": 4, "held": 5}
    for name, seed in seeds.items():
        frames = 2 if name == "copy" else 3
        store.add_episode(tiny_episode(seed, frames), name, first if name == "a" else None)
        store.add_labels(name, tiny_labels(frames=frames), "starter", {})
    assert store.record("copy").split == "validation"
    assert store.usable("validation") == ["held"] and "copy" in store.usable("train")
    assert json.loads(jostle("status", store.path, "--json")[1])["validation_episodes"] == 1
    export(store, tmp_path / "out", "davis")
    assert (tmp_path / "out/ImageSets/2017/val.txt").read_text() == "held\n"
    jostle("exclude", store.path, "a")
    assert store.usable("validation") == ["held"]


@pytest.fixture
def drawn(store):
    shapes.add_drawings(store, "one", 0)
    return store


def truth_after_import(jostle, source, path):
    assert jostle("import", path, source)[0] == 0
    (name,) = Store(path).episodes()
    return read_truth(Store(path), name)


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("format", ["frames", "msmformer"])
def test_an_exports_labels_are_no_truth(jostle, drawn, tmp_path, format, marked):
    export(drawn, out := tmp_path / "out", format)
    if marked:
        sequence = next(out.glob("one" if format == "frames" else "*/*/T-one"))
        shutil.rmtree(sequence / "unsure", ignore_errors=True)
        out = sequence.rename(tmp_path / "moved")
    else:  # As 0.7 wrote them.
        for file in out.rglob("*.png"):
            Image.fromarray(np.array(Image.open(file))).save(file)
    assert truth_after_import(jostle, out, tmp_path / "again") is None


@pytest.mark.parametrize(
    ("format", "below", "marked"),
    [
        ("frames", ".", True),
        ("frames", "one", False),
        ("frames", "one/label", False),
        ("msmformer", ".", True),
        ("davis", "Annotations/480p/one", True),
    ],
)
def test_evaluate_takes_no_export_for_truth(jostle, drawn, tmp_path, format, below, marked):
    export(drawn, out := tmp_path / "out", format)
    for file in () if marked else out.rglob("*.png"):
        Image.fromarray(np.array(Image.open(file))).save(file)
    status, _, error = jostle("evaluate", out / below, out / below)
    assert status == 1 and "Jostle made these labels" in error


def test_an_export_adds_nothing_to_the_store_that_it_came_from(jostle, store, tmp_path):
    shapes.add_drawings(store, "one", 0, truth=np.ones((3, 240, 320)))
    export(store, tmp_path / "out", "frames")
    renamed = (tmp_path / "out/one").rename(tmp_path / "two")
    assert "two is a repeat of one" in jostle("import", store.path, renamed)[1]


def test_a_models_masks_are_no_truth_until_a_person_corrects_them(jostle, drawn, tmp_path):
    export(drawn, tmp_path / "out", "frames")
    folder = tmp_path / "out/one"
    shutil.rmtree(folder / "unsure"), shutil.rmtree(folder / "label")
    jostle("segment", folder, folder / "label", "--model", "depth")
    assert truth_after_import(jostle, folder, tmp_path / "guessed") is None
    Image.fromarray(corrected := shapes.drawing(0)[1]).save(folder / "label/0.png")
    np.testing.assert_array_equal(truth_after_import(jostle, folder, tmp_path / "c")[0], corrected)


def test_the_gate_takes_no_export_for_the_users_own_frames(drawn, tmp_path):
    export(drawn, tmp_path / "out", "frames")
    with pytest.raises(InputError, match="Jostle made the labels"):
        read_own_frames(tmp_path / "out/one")
