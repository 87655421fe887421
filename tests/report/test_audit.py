import base64
import io
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle

from jostle.core.episode import EpisodeLabels
from jostle.report.audit.tool_files import _decoded, _Runs
from jostle.storage.audits import audits
from jostle.storage.inspection import verify
from jostle.storage.store import Store
from tests import shapes
from tests.helpers import add_labeled_boxes, contents, tiny_episode, untrained_model, verdict

HELD_OUT = "episode-000001"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A store whose held-out frame has two boxes that are labelled as one, and their truth."""
    store = add_labeled_boxes(Store.create(tmp_path_factory.mktemp("boxes")), 2)
    truth = store.read_labels(HELD_OUT).ids
    store.add_labels(HELD_OUT, EpisodeLabels(truth.clip(max=1), truth > 9), "starter", {})
    return store.path, truth[0].astype(np.uint8)


@pytest.fixture
def truth(made):
    return made[1]


@pytest.fixture
def path(made, tmp_path, jostle):
    path = shutil.copytree(made[0], tmp_path / "store")
    assert "1 held-out frames were written" in jostle("audit", path)[1]
    return path


@pytest.fixture
def sample(path):
    return path / "audits/sample"


def scores(jostle, path):
    code, output, error = jostle("audit", path, "--json")
    assert code == 0, error
    return json.loads(output)["scores"]


def grey(sample, truth):
    Image.fromarray(truth * 50).save(sample / "corrected/001.PNG")
    (sample / "corrected/Thumbs.db").write_text("junk")


def painted(sample, truth):
    colors = np.array([(255, 255, 255, 0), (200, 0, 0, 255), (0, 0, 200, 255)], np.uint8)
    Image.fromarray(colors[truth]).save(sample / "corrected/001.png")


def shuffled_palette(sample, truth):
    image = Image.fromarray((truth + 1) % 3)
    image.putpalette([200, 0, 0, 0, 0, 0, 0, 0, 200])
    image.save(sample / "corrected/001.png")


def in_place(sample, truth):
    Image.fromarray(truth).save(sample / "draft/001.png")


def coco(encode, file_name="images\\3fa9-001.png"):
    def save(sample, truth):
        data = json.loads((sample / "draft.json").read_text())
        data["images"][0]["file_name"] = file_name
        data["annotations"] = [{"image_id": 1, "segmentation": encode(truth == i)} for i in (1, 2)]
        (sample / "corrected/instances.json").write_text(json.dumps(data), encoding="utf-8-sig")

    return save


def compressed(mask):
    runs = rle.encode(np.asfortranarray(mask, np.uint8))
    return runs | {"counts": runs["counts"].decode()}


def counted(mask):
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": mask.shape, "counts": np.diff([0, *changes, mask.size]).tolist()}


def polygon(mask):
    from skimage.measure import find_contours

    return [(find_contours(mask)[0][:, ::-1] + 0.5).ravel().tolist()]


def labelme(sample, truth):
    drawn = [{"points": np.reshape(polygon(truth == i), (-1, 2)).tolist()} for i in (1, 2)]
    data = {"imagePath": "001.png", "imageHeight": 480, "imageWidth": 640, "shapes": drawn}
    (sample / "images/001.json").write_text(json.dumps(data))


def edit_labelme(sample, **changes):
    file = sample / "labelme/001.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def mask_shape(mask, /, **fields):
    """As labelme saves an assisted drawing: a PNG of 0 and 1, within its box."""
    rows, columns = np.nonzero(mask)
    box = [[int(columns.min()), int(rows.min())], [int(columns.max()), int(rows.max())]]
    patch = mask[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    Image.fromarray(patch.astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    text = base64.b64encode(png.getvalue()).decode()
    return {"label": "object", "shape_type": "mask", "points": box, "mask": text} | fields


def labelme_masks(sample, truth):
    edit_labelme(sample, shapes=[mask_shape(truth == i) for i in (1, 2)])


def label_studio(sample, truth):
    """Its export unpacked, with an image that has no mask and so no size."""
    coco(polygon, "images/a1b2c3d4__3fa9-x__001.png")(sample, truth)
    data = json.loads((file := sample / "corrected/instances.json").read_text("utf-8-sig"))
    data["images"].append({"id": 2, "file_name": "002.png", "width": None, "height": None})
    file.write_text(json.dumps(data))
    shutil.copytree(sample / "images", sample / "corrected/images")


def in_place_and_copied(sample, truth):
    in_place(sample, truth), grey(sample, truth)


SAVED = [grey, painted, shuffled_palette, in_place, in_place_and_copied, labelme]
SAVED += [labelme_masks, label_studio, *map(coco, (compressed, counted, polygon))]


@pytest.mark.parametrize("save", SAVED)
def test_a_correction_in_any_form_shows_the_labels_wrong(jostle, path, sample, truth, save):
    save(sample, truth)
    before = contents(sample)
    found = scores(jostle, path)
    assert (found["frames"], found["unchanged"]) == ([[HELD_OUT, 0]], 0)
    assert found["labels"]["pct75"] == 0 and 45 < found["labels"]["overlap_f"] < 55
    assert found["models"]["starter"]["overlap_f"] > 95
    assert contents(sample) == before


def test_the_robots_own_drafts_give_no_score(jostle, path, sample):
    np.testing.assert_array_equal(
        Image.open(sample / "images/001.png"), Store(path).read_frames(HELD_OUT)[0].color
    )
    Image.open(sample / "draft/001.png").convert("RGB").save(sample / "draft/001.png")
    assert scores(jostle, path) is None and audits(Store(path)) == []
    shutil.copy(sample / "draft.json", sample / "corrected")
    assert "1 came back as the robot drew them" in jostle("audit", path)[1]


def test_a_frame_counts_as_right_once_it_is_ticked_in_labelme(jostle, path, sample):
    edit_labelme(sample, flags={"checked": True})
    assert scores(jostle, path)["unchanged"] == 1


def test_a_later_model_and_later_labels_are_scored_too(jostle, path, sample, truth, tmp_path):
    grey(sample, truth)
    store = Store(path)
    store.models.add(untrained_model(tmp_path / "model"), verdict(True), 2)
    wrong = np.where(truth == 2, 0, truth)[None]
    store.add_labels(HELD_OUT, EpisodeLabels(wrong, truth[None] == 2), "starter", {})
    found = scores(jostle, path)
    assert (found["labels"]["pct75"], found["sure_labels"]["pct75"]) == (50, 100)
    assert found["models"]["model-0001"]["overlap_f"] < 50 < found["models"]["starter"]["overlap_f"]
    assert found["labels_by_episode"]["sure_labels"] == [pytest.approx(100)]
    assert "better? Too little evidence" in jostle("report", path, "--episodes", 0)[1]
    assert "takes 5 more held-out episodes" in (path / "work/report/index.html").read_text()
    assert verify(store) == []


def image(name, change):
    return lambda sample, truth: change(Image.fromarray(truth * 100)).save(
        sample / "corrected" / name
    )


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (image("002.png", lambda i: i), "no frame called '002'"),
        (image("001.jpg", lambda i: i), "as PNG"),
        (image("001.png", lambda i: i.resize((320, 240), 0)), "320x240"),
        (image("001.png", lambda i: i.rotate(7, Image.Resampling.BILINEAR)), "anti-aliasing"),
        (image("001.png", lambda i: i.point(lambda value: 255 - value)), "no background"),
        (lambda s, _: edit_labelme(s, shapes=[{"shape_type": "line", "points": []}]), "no area"),
        (lambda s, t: edit_labelme(s, shapes=[mask_shape(t > 0, mask="AAAA")]), "mask is damaged"),
        (coco(lambda mask: []), "has no mask"),
        (coco(lambda mask: {"size": mask.shape, "counts": "123"}), "RLE is damaged"),
        (lambda s, truth: (grey(s, truth), in_place(s, truth * (truth == 1))), "two corrections"),
        (image("001.tif", lambda i: i), "export it as 001.png"),
        (image("001.png", lambda i: i.point(lambda value: 255 * (value != 100))), "must be 0"),
        (lambda sample, _: (sample / "corrected/a.json").write_text("{}"), "neither COCO"),
        (lambda sample, _: (sample / "corrected/task.zip").touch(), "straight into"),
    ],
)
def test_a_bad_correction_gets_one_line_and_no_score(jostle, path, sample, truth, save, cause):
    save(sample, truth)
    code, _, error = jostle("audit", path)
    assert code == 1 and cause in error and error.count("\n") == 1
    assert audits(Store(path)) == []


def test_a_sample_belongs_to_its_store_and_takes_no_folder_of_the_users(jostle, sample, tmp_path):
    other = Store.create(tmp_path / "other")
    assert "no held-out episode" in jostle("audit", other.path)[2]
    other.add_episode(tiny_episode(), HELD_OUT)
    assert "none of its frames" in jostle("audit", other.path, "--folder", sample)[2]
    assert "already there" in jostle("audit", other.path, "--folder", sample / "images")[2]
    for inside in ("episodes/new", "work/new", "audits/2"):
        assert "not for this" in jostle("audit", other.path, "--folder", other.path / inside)[2]


def test_a_whole_task_counts_only_once_the_person_has_looked_at_all_of_it(jostle, store):
    for seed in range(6):
        shapes.add_drawings(store, None, seed)
    jostle("audit", store.path, "--frames", 4)
    sample = store.path / "audits/sample"
    frames = json.loads((sample / "sample.json").read_text()).values()
    assert sorted(each["episode"][-1] for each in frames) == ["1", "1", "5", "5"]
    data = json.loads((sample / "draft.json").read_text())
    for each in data["annotations"]:
        if each["object_id"] == shapes.DISC:
            each["segmentation"][0] = [value + 0.8 for value in each["segmentation"][0]]
    data["annotations"].pop()
    (sample / "corrected/task.json").write_text(json.dumps(data))
    assert "3 of its frames are as the robot drew them" in jostle("audit", store.path)[2]
    assert audits(store) == [] and jostle("audit", store.path, "--all-checked")[0] == 0
    assert scores(jostle, store.path)["unchanged"] == 3

    (sample / "corrected/task.json").unlink()
    for draft in (sample / "draft").iterdir():
        Image.fromarray(np.array(Image.open(draft)) > 0).save(sample / "corrected" / draft.name)
    assert "not each class" in jostle("audit", store.path)[2]
    shutil.copytree(sample / "draft", sample / "corrected", dirs_exist_ok=True)
    jostle("exclude", store.path, "episode-000005")
    assert len(scores(jostle, store.path)["frames"]) == 2


@given(arrays(bool, (4, 5)))
def test_rle_is_read_as_pycocotools_writes_it(cells):
    mask = np.kron(cells, np.ones((37, 23), bool))
    np.testing.assert_array_equal(_decoded(_Runs(**compressed(mask)), mask.shape, ""), mask)
