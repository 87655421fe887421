import numpy as np
import pytest
import torch
from torchvision.ops import masks_to_boxes
from torchvision.transforms import v2

import jostle
from jostle.core.episode import EpisodeLabels
from jostle.storage.exclusions import exclude
from jostle.storage.store import Store
from tests import shapes
from tests.helpers import CAMERA, tiny_episode

IN_MILLIMETRES = jostle.Frame(np.zeros((48, 64, 3), np.uint8), np.full((48, 64), 800.0), CAMERA)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    store = shapes.fill(Store.create(tmp_path_factory.mktemp("drawn")))
    exclude(store, ["last"])
    return store


@pytest.mark.parametrize("blank", [True, False])
def test_an_item_is_a_frame_with_its_sure_objects(drawn, blank):
    data = jostle.Dataset(drawn.path, "validation", blank=blank)
    assert [data.source(i) for i in range(len(data))] == [(shapes.ODD_NAME, i) for i in range(3)]
    for index, (image, target) in enumerate(data):
        color, ids, blanked = shapes.expected(1, index)
        wanted = np.where(blanked[..., None] & blank, 114, color)
        np.testing.assert_array_equal(image.permute(1, 2, 0), wanted)
        np.testing.assert_array_equal(target["masks"], [ids == label for label in (1, 2, 3)])
        np.testing.assert_array_equal(target["ignore"], blanked)
        np.testing.assert_array_equal(target["depth"] == 0, blanked & blank)
        assert target["depth"][0, 0].item() == pytest.approx(0.8)
        assert torch.equal(
            target["boxes"], masks_to_boxes(target["masks"]) + torch.tensor([0, 0, 1, 1])
        )


def test_v2_transforms_move_everything_together_and_jitter_only_colour(drawn):
    moves = [v2.RandomHorizontalFlip(1), v2.CenterCrop((240, 80)), v2.SanitizeBoundingBoxes()]
    looks = [v2.ColorJitter(0.5), v2.ToDtype(torch.float32, scale=True)]
    image, target = jostle.Dataset(drawn.path, transforms=v2.Compose(moves + looks))[0]
    plain = jostle.Dataset(drawn.path)[0][1]
    assert image.shape == (3, 240, 80) and image.dtype == torch.float32
    assert len(target["boxes"]) == len(target["labels"]) == len(target["masks"]) == 1
    assert torch.equal(target["masks"], plain["masks"][2:].flip(-1)[..., 120:200])
    assert torch.equal(target["depth"], plain["depth"].flip(-1)[:, 120:200])


@pytest.mark.parametrize("start", ["forkserver", "spawn"])
def test_workers_give_each_frame_once(drawn, start):
    data = jostle.Dataset(jostle.open_store(drawn.path))
    loader = torch.utils.data.DataLoader(
        data,
        batch_size=2,
        num_workers=2 if start == "forkserver" else 1,
        collate_fn=data.collate,
        multiprocessing_context=start,
        timeout=120,
    )
    own = [image for image, _ in data]
    theirs = [image for images, _ in loader for image in images]
    assert len(theirs) == 6 and all(map(torch.equal, own, theirs, strict=True))


def test_it_keeps_its_labels_while_a_run_goes_on_and_takes_an_empty_frame(store):
    store.add_episode(tiny_episode(frames=1), "one")
    ids = np.zeros((1, 48, 64), np.uint16)
    store.add_labels("one", EpisodeLabels(ids, ids > 0), "starter", {})
    data = jostle.Dataset(store.path)
    store.add_labels("one", EpisodeLabels(ids + 1, ids > 0), "starter", {})
    assert (data[-1][1]["boxes"].shape, data[0][1]["masks"].shape) == ((0, 4), (0, 48, 64))
    assert len(jostle.Dataset(store.path)[0][1]["boxes"]) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda path: jostle.Dataset(path, "val"), "train or validation"),
        (lambda path: jostle.open_store(path / "labels/first/v1/ids/c"), "no store here"),
        (lambda path: jostle.open_store(path).read_episode("../models"), "no episode is called"),
        (lambda path: jostle.open_store(path).read_labels("first", 2), r"versions are \[1\]"),
        (lambda path: jostle.load_labeler("depth").label([]), "one or more frames"),
        (lambda path: jostle.load_labeler("depth").label(path), "a list of frames"),
        (lambda path: jostle.load_segmenter("depth").segment(IN_MILLIMETRES), "millimetres"),
    ],
)
def test_a_mistake_is_a_jostle_error(drawn, call, cause):
    with pytest.raises(jostle.JostleError, match=cause):
        call(drawn.path)
