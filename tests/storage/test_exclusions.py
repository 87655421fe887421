import shutil
from pathlib import Path

import pytest

from jostle.core.errors import InputError
from jostle.finetune.selection import choose_episodes
from jostle.models.folder import write_card
from jostle.storage.audits import audits
from jostle.storage.inspection import status, verify
from jostle.storage.store import Store
from tests.helpers import contents, tiny_episode, tiny_labels, untrained_model, verdict

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def three(store):
    for seed, name in enumerate("abc"):
        store.add_labels(store.add_episode(tiny_episode(seed), name), tiny_labels(), "starter", {})
    return store


def test_it_keeps_episodes_from_training_and_the_gate_until_it_is_undone(jostle, three):
    data = contents(three.path / "episodes")
    assert "Excluded 1" in jostle("exclude", three.path, three.episode_folder("a"), "a")[1]
    assert "Excluded 0" in jostle("exclude", three.path, "a")[1]
    shutil.rmtree(three.work)  # It is data, and not a cache.
    assert choose_episodes(three) == (["c"], ["b"])
    jostle("exclude", three.path, "b")
    with pytest.raises(InputError, match="undo a `jostle exclude`"):
        choose_episodes(three)
    assert status(three)["excluded"] == ["a", "b"]
    assert "Took 2" in jostle("exclude", three.path, "--undo", "a", "b", "c")[1]
    assert choose_episodes(three) == (["a", "c"], ["b"])
    assert contents(three.path / "episodes") == data and verify(three) == []


@pytest.mark.parametrize("wrong", ["d", "../models", ""])
@pytest.mark.parametrize("undo", [[], ["--undo"]])
def test_one_wrong_name_changes_nothing(jostle, three, wrong, undo):
    jostle("exclude", three.path, "a")
    code, _, error = jostle("exclude", three.path, *undo, "a", "c", wrong)
    assert code == 1 and f"no episode is called {wrong!r}" in error
    assert three.excluded() == {"a"}


def test_it_says_when_a_forebear_of_the_current_model_learnt_from_it(jostle, three, tmp_path):
    model = untrained_model(tmp_path / "model")
    for parent, episode in (("starter", "a"), ("model-0001", "c")):
        write_card(model, {"parent": parent, "episodes": [episode]})
        three.models.add(model, verdict(True), 3)
    assert "learnt" not in jostle("exclude", three.path, "b")[1]
    assert "model-0002, the current model, has already" in jostle("exclude", three.path, "a")[1]


def test_an_exclusion_and_an_audit_that_a_release_wrote_hold(tmp_path):
    store = Store(shutil.copytree(RELEASED / "0.7", tmp_path / "store"))
    assert store.excluded() == {"one"} and store.usable("train") == []
    assert audits(store)[0].labels["overlap_f"] == 90


def test_a_new_episode_inherits_no_exclusion(jostle, store):
    name = store.add_episode(tiny_episode())
    jostle("exclude", store.path, name)
    shutil.rmtree(store.episode_folder(name))
    assert store.add_episode(tiny_episode()) != name
