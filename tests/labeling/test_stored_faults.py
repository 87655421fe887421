"""Episodes that reach a store with no import, as the robot's own do, meet the input checks too."""

import numpy as np
import pytest

from jostle import Dataset
from jostle.core.episode import EpisodeLabels
from jostle.storage import screening
from jostle.storage.zarr import groups
from tests.helpers import episode_of, render_boxes
from tests.spoiling import from_aside


@pytest.fixture(scope="module")
def boxes():
    return render_boxes([((0.06, 0.05, 0.09), 0.5, y, y) for y in (-0.12, 0, 0.12)])


@pytest.fixture
def mixed(store, boxes):
    """A store with the episodes `good` and `spoiled`."""
    for name, frame in (("good", boxes[0]), ("spoiled", from_aside(boxes[0], 0.025))):
        store.add_episode(episode_of([frame] * 2), name)
    return store


def label_as_of_old(store, ids):
    """Every pixel is sure, and the frames met no check."""
    for name in store.episodes():
        store.add_labels(name, EpisodeLabels(np.stack([ids] * 2), np.stack([ids > 9] * 2)), "", {})
        old = store.labels_record(name).model_copy(update={"checked": False})
        (store.labels_folder(name) / "zarr.json").unlink()
        groups.write_record(store.labels_folder(name), old)


def test_a_spoiled_episode_is_named_and_gets_no_trust_unless_excused(jostle, mixed):
    status, _, errors = jostle("label", mixed.path)
    good, spoiled = map(mixed.read_labels, ("good", "spoiled"))
    assert good.fault is None and not good.unsure[good.ids > 0].all()
    assert "not aligned" in spoiled.fault and spoiled.unsure.all()
    assert status == 0 and f"Nothing in spoiled is trusted: {spoiled.fault}" in errors

    assert (
        jostle("label", mixed.path, "--again", "--set", "labeling.skip_checks=[alignment]")[0] == 0
    )
    assert mixed.read_labels("spoiled").ids.any()


@pytest.mark.parametrize("command", ["label", "export"])
def test_old_labels_of_a_spoiled_episode_lose_their_trust(jostle, mixed, boxes, tmp_path, command):
    label_as_of_old(mixed, boxes[1])
    assert jostle(command, mixed.path, *[tmp_path / "out"] * (command == "export"))[0] == 0
    assert [mixed.label_versions(name) for name in ("good", "spoiled")] == [[1], [1, 2]]
    assert mixed.read_labels("spoiled").unsure.all()
    assert not mixed.read_labels("spoiled", 1).unsure.any()


def test_the_dataset_trusts_no_old_labels_of_a_spoiled_episode(store, boxes):
    for name, frame in (("good", boxes[0]), ("spoiled", from_aside(boxes[0], 0.025))):
        store.add_episode(episode_of([frame] * 2), name, held_out=False)
    label_as_of_old(store, boxes[1])
    with pytest.warns(UserWarning, match="Nothing in spoiled is trusted: .*not aligned"):
        data = Dataset(store.path)
    assert [len(target["boxes"]) for _, target in data] == [3, 3, 0, 0]
    assert data[-1][1]["ignore"].all()
    assert store.label_versions("spoiled") == [1]


def test_an_old_episode_is_checked_only_once(mixed, boxes):
    label_as_of_old(mixed, boxes[1])
    stages = []
    for _ in range(2):
        screening.screen_old_labels(mixed, lambda stage, done: stages.append(stage))
    assert len(stages) == len(mixed.episodes())
