"""Each export, read back without Jostle."""

import json

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from scipy import ndimage
from scipy.io import loadmat

from jostle.core.episode import EpisodeLabels
from jostle.datasets.export.job import export
from jostle.datasets.export.yolo import label_lines
from jostle.storage.store import Store
from tests import shapes
from tests.helpers import tiny_episode

PARTS = "images", "depth"


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return shapes.fill(Store.create(tmp_path_factory.mktemp("drawn")))


def exported(store, out, format):
    """Each frame's seed, index, split and exported name, by the card."""
    export(store, out, format)
    episodes = {e["name"]: e for e in json.loads((out / "datacard.json").read_text())["episodes"]}
    return [
        (seed, index, "val" if seed == 1 else "train", episodes[name]["exported_as"])
        for seed, name in enumerate(shapes.NAMES)
        for index in range(3)
    ]


def pixels(path):
    return np.array(Image.open(path))


def check_blanked(seed, index, color, depth, tolerance=0):
    original, ids, blank = shapes.expected(seed, index)
    assert blank.sum() > 2000
    wanted = np.where(blank[..., None], 114, original)
    assert np.abs(color.astype(int) - wanted).max() <= tolerance
    np.testing.assert_array_equal(depth, (800 - 10 * ids) * ~blank)


def filled(line, shape, whole=np.floor):
    kind, *numbers = line.split()
    corners = np.array(numbers, float).reshape(-1, 2)
    assert kind == "0" and len(corners) >= 3 and corners.min() >= 0 and corners.max() <= 1
    image = Image.new("1", shape[::-1])
    ImageDraw.Draw(image).polygon(whole(corners * shape[::-1]).ravel().tolist(), 1, 1)
    return np.array(image)


def test_coco(drawn, tmp_path):
    frames = exported(drawn, tmp_path / "out", "coco")
    files = {s: tmp_path / f"out/annotations/instances_{s}.json" for s in ("train", "val")}
    sets = {split: COCO(file) for split, file in files.items()}
    for key, count in (("imgs", 12), ("anns", 36)):
        assert [i for coco in sets.values() for i in getattr(coco, key)] == [*range(1, count + 1)]
    for seed, index, split, name in frames:
        coco, file = sets[split], f"{name}_{index:05d}.png"
        (image,) = (each for each in coco.imgs.values() if each["file_name"] == file)
        assert (image["episode"], image["camera"]["fx"]) == (shapes.NAMES[seed], 300)
        ids = shapes.expected(seed, index)[1]
        for label, each in zip((1, 2, 3), coco.imgToAnns[image["id"]], strict=True):
            np.testing.assert_array_equal(coco.annToMask(each), ids == label)
            down, across = ndimage.find_objects(ids)[label - 1]
            box = [across.start, down.start, across.stop - across.start, down.stop - down.start]
            assert (each["bbox"], each["area"], each["iscrowd"]) == (box, (ids == label).sum(), 0)
        check_blanked(seed, index, *(pixels(tmp_path / "out" / p / split / file) for p in PARTS))
    assert sets["val"].loadRes([each | {"score": 1} for each in sets["val"].anns.values()])


def test_plain_mask_rcnn_takes_a_step_on_coco(drawn, tmp_path):
    import torch
    from torchvision import datasets, models
    from torchvision.transforms import v2

    export(drawn, tmp_path, "coco")
    data = datasets.CocoDetection(
        tmp_path / "images/train",
        tmp_path / "annotations/instances_train.json",
        transforms=v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]),
    )
    data = datasets.wrap_dataset_for_transforms_v2(data, target_keys=("boxes", "labels", "masks"))
    torch.manual_seed(0)
    model = models.detection.maskrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=2, min_size=120, box_batch_size_per_image=8
    )
    image, target = data[0]
    losses = model([image], [target])
    sum(losses.values()).backward()
    weight = model.roi_heads.mask_predictor.mask_fcn_logits.weight
    before = weight.detach().clone()
    torch.optim.SGD(model.parameters(), 0.01).step()
    assert all(loss.isfinite() for loss in losses.values()) and not torch.equal(weight, before)


@pytest.mark.parametrize("whole", [np.floor, np.round])
def test_yolo(drawn, tmp_path, whole):
    ious = []
    for seed, index, split, name in exported(drawn, tmp_path, "yolo"):
        stem, ids = f"{name}_{index:05d}", shapes.expected(seed, index)[1]
        lines = (tmp_path / "labels" / split / f"{stem}.txt").read_text().splitlines()
        for label, line in zip((1, 2, 3), lines, strict=True):
            mask = filled(line, ids.shape, whole)
            ious.append((mask & (ids == label)).sum() / (mask | (ids == label)).sum())
        check_blanked(seed, index, *(pixels(tmp_path / p / split / f"{stem}.png") for p in PARTS))
        assert json.loads((tmp_path / "cameras" / f"{name}.json").read_text())["fx"] == 300
    assert min(ious) > 0.99
    data = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert data == {"train": "images/train", "val": "images/val", "names": {0: "object"}}


@given(arrays(bool, (6, 7), fill=st.nothing()), st.sampled_from([1, 4]))
def test_a_polygon_covers_any_mask_and_adds_only_its_bridges(cells, size):
    mask = np.kron(cells, np.ones((size, size), np.uint16))
    lines = list(label_lines(mask))
    assert len(lines) == cells.any()
    for line in lines:
        extra = filled(line, mask.shape).astype(int) - mask
        assert extra.min() >= 0
        assert size == 1 or not ndimage.binary_erosion(extra, np.ones((4, 4))).any()


def test_davis(drawn, tmp_path):
    for seed, index, split, name in exported(drawn, tmp_path, "davis"):
        _, ids, unsure = shapes.drawing(10 * seed + index)
        annotation = Image.open(tmp_path / "Annotations/480p" / name / f"{index:05d}.png")
        assert annotation.mode == "P" and annotation.getpalette()[3:9] == [128, 0, 0, 0, 128, 0]
        np.testing.assert_array_equal(annotation, np.where(unsure, 255, ids))
        photo = pixels(tmp_path / "JPEGImages/480p" / name / f"{index:05d}.jpg")
        depth = pixels(tmp_path / "Depth" / name / f"{index:05d}.png")
        check_blanked(seed, index, photo, depth, tolerance=30)
        listed = {s: (tmp_path / f"ImageSets/2017/{s}.txt").read_text() for s in ("train", "val")}
        assert [s for s in listed if name in listed[s].split()] == [split]


def test_msmformer_as_its_authors_loader_finds_files(drawn, tmp_path, monkeypatch):
    frames = exported(drawn, tmp_path, "msmformer")
    monkeypatch.chdir(tmp_path)
    found = {str(p.relative_to(tmp_path)) for p in tmp_path.glob("*_set/*/*T*/color*.jpg")}
    assert len(found) == len(frames)
    for seed, index, split, name in frames:
        file = f"{'test' if split == 'val' else 'training'}_set/jostle/{name}/color-{index:06d}.jpg"
        assert file in found
        label = Image.open(file.replace("color", "label-final").replace("jpg", "png"))
        assert label.mode == "L"
        np.testing.assert_array_equal(label, shapes.expected(seed, index)[1])
        depth = pixels(file.replace("color", "depth").replace("jpg", "png"))
        check_blanked(seed, index, pixels(file), depth, tolerance=30)
        meta = loadmat(file.replace("color", "meta").replace("jpg", "mat"))
        assert meta["factor_depth"] == 1000
        assert meta["intrinsic_matrix"].tolist() == [[300, 0, 159.5], [0, 300, 119.5], [0, 0, 1]]


def test_frames(drawn, tmp_path):
    for seed, index, _, name in exported(drawn, tmp_path, "frames"):
        assert name == shapes.NAMES[seed]
        color, ids, unsure = shapes.drawing(10 * seed + index)
        wanted = {"color": color, "depth": 800 - 10 * ids, "label": ids, "unsure": 255 * unsure}
        for part, image in wanted.items():
            np.testing.assert_array_equal(pixels(tmp_path / name / part / f"{index}.png"), image)
        instance = json.loads((tmp_path / name / "instances.json").read_text())[0]
        assert instance == {"id": 1, "confidence": 0.9, "reason": "it moved", "confirmed": True}


def test_ids_over_8_bits_stay_apart_and_keep_through_a_sequence(store, tmp_path):
    ids = np.zeros((2, 48, 64), np.uint16)
    ids[0, :9, :9], ids[:, 20:, :9], ids[:, 20:, 20:] = 7, 255, 263
    store.add_episode(tiny_episode(frames=2), "e")
    store.add_labels("e", EpisodeLabels(ids, ids > 999), "starter", {})
    export(store, tmp_path / "davis", "davis")
    export(store, tmp_path / "msm", "msmformer")
    davis = np.stack([pixels(tmp_path / f"davis/Annotations/480p/e/0000{t}.png") for t in (0, 1)])
    np.testing.assert_array_equal(davis, np.searchsorted([0, 7, 255, 263], ids))
    label = pixels(tmp_path / "msm/training_set/jostle/T-e/label-final-000000.png")
    np.testing.assert_array_equal(label, davis[0])
