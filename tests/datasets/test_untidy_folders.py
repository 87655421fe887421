"""A frames folder as people really make it gives the same result as a clean one."""

import json
import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from PIL import Image

from jostle.core.frame import Calibration
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.store import Store
from jostle.workflow.config import load_config
from tests.helpers import CAMERA, render_boxes, write_frames_folder


def resave(file, change):
    return lambda folder: change(Image.open(folder / file)).save(folder / file)


def rename(old, new):
    return lambda folder: (folder / old).rename(folder / new)


def with_palette(image):
    image.putpalette([9, 9, 9, 200, 0, 0, 0, 200, 0, 0, 0, 200])
    return image


def from_windows(folder):
    for name in ("camera.json", "actions.json"):
        text = (folder / name).read_text().replace("\n", "\r\n").replace("fx", "FX")
        (folder / name).write_text(text.replace("push", "Push "), encoding="utf-8-sig", newline="")


def litter(folder):
    for part in (".", "color", "depth", "label"):
        for junk in (".DS_Store", "._1.png", "Thumbs.db", "desktop.ini"):
            (folder / part / junk).write_text("junk")
    shutil.copy(folder / "color/1.png", folder / "preview.png")


FORMS = {
    "RGBA": resave("color/1.png", lambda image: image.convert("RGBA")),
    "palette labels": resave("label/1.png", with_palette),
    "16-bit labels": resave("label/1.png", lambda i: Image.fromarray(np.array(i, np.uint16))),
    "grey labels saved as RGB": resave("label/1.png", lambda image: image.convert("RGB")),
    "the same in 16 bits": lambda folder: cv2.imwrite(
        file := str(folder / "label/1.png"), cv2.imread(file).astype(np.uint16)
    ),
    ".PNG": rename("color/2.png", "color/2.PNG"),
    "Depth/": rename("depth", "Depth"),
    "BOM, CRLF and capitals": from_windows,
    "stray files": litter,
}


@pytest.fixture
def clean(tmp_path):
    return write_frames_folder(tmp_path / "clean")


@pytest.mark.parametrize("form", FORMS)
def test_it_imports_as_a_repeat_of_the_clean_one(jostle, store, clean, tmp_path, form):
    untidy = shutil.copytree(clean, tmp_path / "untidy/clean")
    FORMS[form](untidy)
    jostle("import", store.path, clean)
    assert store.record("clean").frame_names == ("1", "2", "10")
    assert "1 repeat added nothing" in jostle("import", store.path, untidy)[1]
    assert json.loads(jostle("evaluate", clean / "label", untidy, "--json")[1])["pct75"] == 100


@pytest.mark.parametrize("suffix", [".jpg", ".JPG", ".jpeg", ".JPEG"])
def test_jpeg_under_any_suffix(clean, suffix):
    Image.open(clean / "color/2.png").save(file := clean / f"color/2{suffix}", "JPEG")
    (clean / "color/2.png").unlink()
    np.testing.assert_array_equal(FramesFolder(clean).episode().frames[1].color, Image.open(file))


def test_a_cut_off_jpeg_is_refused(jostle, store, clean):
    Image.open(clean / "color/2.png").save(file := clean / "color/2.jpg")
    (clean / "color/2.png").unlink()
    file.write_bytes(file.read_bytes()[:-500])
    assert "2.jpg: cut off" in jostle("import", store.path, clean)[2]


@pytest.mark.parametrize("mode", ["L", "LA"])
def test_grey_colour(clean, mode):
    grey = Image.open(clean / "color/1.png").convert("L")
    grey.convert(mode).save(clean / "color/1.png")
    np.testing.assert_array_equal(FramesFolder(clean).frame("1").color, np.dstack([grey] * 3))


def test_spaces_and_accents_in_either_spelling(jostle, store, tmp_path):
    folder = write_frames_folder(tmp_path / unicodedata.normalize("NFD", "scène 1"), ["vue é 2"])
    (folder / "depth/vue é 2.png").rename(
        folder / unicodedata.normalize("NFD", "depth/vue é 2.png")
    )
    assert jostle("import", store.path, folder)[0] == 0
    assert store.record("scène 1").frame_names == ("vue é 2",)
    assert jostle("exclude", store.path, folder.name)[0] == 0


def test_yaml_with_a_byte_order_mark_crlf_and_a_bare_exponent(tmp_path):
    (file := tmp_path / "a.yaml").write_bytes(b"\xef\xbb\xbffinetune:\r\n  learning_rate: 1e-4\r\n")
    assert load_config(file).finetune.learning_rate == 0.0001


@pytest.mark.parametrize("size", [(848, 480), (1280, 720)])
def test_wide_frames_are_segmented_labelled_and_exported_at_their_size(jostle, tmp_path, size):
    focal, middle = 1.25 * size[1], np.subtract(size, 1) / 2
    camera = Calibration(focal, focal, *middle, T_world_camera=CAMERA.T_world_camera)
    source, store = tmp_path / "wide", tmp_path / "store"
    for index, y in enumerate((0.08, 0.12)):
        boxes = [((0.07,) * 3, 0.5, -0.1, 0), ((0.07,) * 3, 0.5, y, 0.5)]
        frame, ids = render_boxes(boxes, index, camera, size=size)
        parts = {"color": frame.color, "depth": camera.depth_to_units(frame.depth), "label": ids}
        for part, image in parts.items():
            (source / part).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(source / part / f"{index}.png", compress_level=1)
    (source / "camera.json").write_text(json.dumps(vars(camera) | {"T_world_camera": None}))
    (
        jostle("import", store, source),
        jostle("label", store),
        jostle("export", store, tmp_path / "out"),
    )
    jostle("segment", source, tmp_path / "masks")
    assert Store(store).read_labels("wide").ids.shape == (2, *size[::-1])
    for ours in ("out/wide", "masks"):
        assert (
            json.loads(jostle("evaluate", tmp_path / ours, source, "--json")[1])["overlap_f"] > 93
        )
