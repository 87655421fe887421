"""OSD, OCID and MSMFormer's pushing set, in small trees that are laid out as theirs are."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from jostle.core.frame import Calibration
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.truth import read_truth
from tests.helpers import CAMERA, render_boxes

MATRIX = np.array([[300, 0, 159.5], [0, 300, 119.5], [0, 0, 1]])
OCID = ("ARID10/table/top/box/seq05", "ARID20/floor/top/seq05")
PUSHING = ("test_set/a/0102T1", "training_set/a/0102T1")


@pytest.fixture(scope="module")
def scene():
    boxes = [((0.08,) * 3, 0.5, y, 0.3) for y in (-0.1, 0.1)]
    frame, ids = render_boxes(boxes, camera=CAMERA.scaled(0.5, 0.5), size=(320, 240))
    return frame.color, frame.calibration.depth_to_units(frame.depth), ids


def save(folder, files, images):
    for file, image in zip(files, images, strict=True):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / file)


def osd(root, scene):
    for name in ("learn10", "learn2"):
        save(root, [f"{p}/{name}.png" for p in ("image_color", "disparity", "annotation")], scene)
    return ["learn2.png", "learn10.png"]


def ocid(root, scene):
    color, depth, ids = scene
    for below, first in zip(OCID, (3, 2), strict=True):
        label = np.where(ids > 0, ids + first - 1, first - 1).astype(np.uint16)
        label[:10], label[10:20] = 0, 1
        save(
            root / below, [f"{p}/r_1.png" for p in ("rgb", "depth", "label")], (color, depth, label)
        )
    return [f"{below}/r_1.png" for below in OCID]


def pushing(root, scene):
    color, depth, ids = scene
    files = "color-000007.jpg", "depth-000007.png", "label-final-000007.png", "label-000007.png"
    for at, below in enumerate(PUSHING):
        color = color ^ at  # Or the second would be a repeat.
        save(root / below, files, (color, depth * 10, ids.astype(np.uint8), 0 * ids))
        savemat(root / below / "meta-000007.mat", {"intrinsic_matrix": MATRIX, "factor_depth": 1e4})
    return [f"{below}/000007.png" for below in PUSHING]


@pytest.mark.parametrize("layout", [osd, ocid, pushing])
def test_import_segment_and_evaluate(jostle, store, scene, tmp_path, layout):
    root, out = tmp_path / "table tests/my/own/data", tmp_path / "out"
    files = layout(root, scene)
    (root / "__MACOSX/rgb").mkdir(parents=True)
    save(root, ["overview.jpg"], scene[:1])
    assert jostle("segment", root, out, "--model", "depth")[0] == 0
    assert {str(path.relative_to(out)) for path in out.rglob("*.png")} == set(files)
    scores = json.loads(jostle("evaluate", out, root, "--json")[1])
    assert scores["pct75"] == 100 and scores["overlap_f"] > 85

    assert jostle("import", store.path, root)[0] == 0
    assert "Imported 0" in jostle("import", store.path, root)[1]
    assert "Imported 0" in jostle("import", store.path, (root / files[0]).parent, root)[1]
    assert sum(len(store.record(name).frame_names) for name in store.episodes()) == 2
    for name in store.episodes():
        truth = read_truth(store, name)[0]
        np.testing.assert_array_equal(truth > 0, scene[2] > 0)
        np.testing.assert_allclose(store.read_frames(name)[0].depth, scene[1] / 1000, rtol=1e-6)
    (out / files[1]).unlink()
    assert f"{out / files[1]}: missing" in jostle("evaluate", out, root)[2]


def test_a_recording_in_a_tree_is_named(jostle, store, scene, tmp_path):
    (bag := tmp_path / "data/monday/pushes.BAG").parent.mkdir(parents=True)
    bag.touch()
    status, _, error = jostle("import", store.path, tmp_path / "data")
    assert status == 1 and f"such as {bag}" in error
    pushing(tmp_path / "data", scene)
    status, output, _ = jostle("import", store.path, tmp_path / "data")
    assert status == 0 and store.episodes() and f"{bag} was not imported" in output


def test_the_test_set_is_never_trained_on(jostle, store, scene, tmp_path):
    pushing(tmp_path / "data", scene)
    jostle("import", store.path, tmp_path / "data/test_set")
    assert store.record("a-0102T1").split == "validation"
    assert store.record("a-0102T1").camera.fx == 300


def test_ocids_label_folder_alone_still_has_no_floor_or_table(jostle, scene, tmp_path):
    ocid(tmp_path, scene)
    save(tmp_path, ["ours/r_1.png"], scene[2:])
    for below in OCID:
        result = jostle("evaluate", tmp_path / "ours", tmp_path / below / "label", "--json")
        assert set(json.loads(result[1]).values()) == {100}


def test_intrinsics_come_from_camera_json_or_the_cloud_or_the_make(scene, tmp_path):
    def camera():
        return FramesFolder(tmp_path).frame("learn2").calibration

    osd(tmp_path, scene)
    assert (camera().fx, camera().cx) == (262.5, 159.5)
    rows, columns = np.indices((240, 320))
    z = np.where(scene[1] > 0, scene[1] / 1000, np.nan)
    points = np.dstack([(columns - 150) * z / 290, (rows - 125) * z / 280, z])
    head = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 320\nHEIGHT 240\n"
    (tmp_path / "pcd").mkdir()
    content = f"{head}POINTS 76800\nDATA binary\n".encode() + points.astype("<f4").tobytes()
    (tmp_path / "pcd/learn2.pcd").write_bytes(content)
    assert vars(camera()) == vars(Calibration(290, 280, 150, 125))
    given = {"fx": 310, "fy": 310, "cx": 160, "cy": 120, "depth_scale": 0.001}
    (tmp_path / "camera.json").write_text(json.dumps(given))
    assert camera().fx == 310


def meta(name="000007", **changes):
    fields = {"intrinsic_matrix": MATRIX, "factor_depth": 1e4} | changes
    return lambda folder: savemat(folder / f"meta-{name}.mat", fields)


def another_camera(folder):
    for file in list(folder.iterdir()):
        shutil.copy(file, folder / file.name.replace("7", "8"))
    meta("000008", factor_depth=9000)(folder)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (meta(factor_depth=10), "m away; factor_depth is units a metre"),
        (meta(factor_depth=0), "a number factor_depth"),
        (meta(intrinsic_matrix=MATRIX.T), "transposed"),
        (meta(intrinsic_matrix="none"), "3x3"),
        (another_camera, "two cameras"),
        (lambda f: (f / "meta-000007.mat").write_text("junk"), "not a MAT file"),
        (lambda f: (f / "meta-000007.mat").unlink(), "meta-000007.mat: missing"),
        (lambda f: (f / "depth-000007.png").unlink(), "depth-000007.png: missing"),
    ],
)
def test_a_bad_pushing_sequence_is_refused(jostle, store, scene, tmp_path, spoil, cause):
    pushing(tmp_path / "data", scene)
    spoil(tmp_path / "data" / PUSHING[1])
    assert cause in jostle("import", store.path, tmp_path / "data")[2]
    assert store.episodes() == []


def test_what_is_ambiguous_is_refused(jostle, store, scene, tmp_path):
    ocid(tmp_path / "ocid", scene)
    sequences = [tmp_path / "ocid" / below for below in OCID]
    assert "two sources with one name" in jostle("import", store.path, *sequences)[2]
    assert "give one of them" in jostle("grasp", tmp_path / "ocid")[2]
    for place in ("seq05", "table scenes/seq1", "table/monday"):
        lost = shutil.copytree(sequences[0], tmp_path / place)
        assert "rename rgb/ to color/" in jostle("import", store.path, lost)[2]
    (tmp_path / "empty/inner").mkdir(parents=True)
    (tmp_path / "empty/inner/loop").symlink_to(tmp_path / "empty")
    assert "no frames here or below" in jostle("import", store.path, tmp_path / "empty")[2]
