import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from jostle.models.networks import load_network
from jostle.storage.inspection import status, verify
from jostle.storage.models.state import RegistryState
from jostle.storage.records import ChoiceRecord, ModelRecord
from jostle.storage.store import Store
from tests.helpers import untrained_model, verdict

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def model(tmp_path):
    return untrained_model(tmp_path / "model")


def test_the_current_model_is_the_newest_promoted(store, model):
    assert store.models.current().name == "starter"
    for promoted in (False, True, False):
        store.models.add(model, verdict(promoted), 0)
    facts = status(store)
    assert facts["current_model"] == facts["best_models"]["msmformer"] == "model-0002"
    assert [model["promoted"] for model in facts["models"]] == [False, False, True, False]


def test_use_and_rollback(store, model, jostle, tmp_path):
    def after(*arguments):
        code, _, error = jostle(arguments[0], store.path, *arguments[1:])
        assert code == 0, error
        return json.loads(jostle("status", store.path, "--json")[1])["current_model"]

    for _ in range(2):
        store.models.add(model, verdict(True), 0)
    assert after("rollback") == "model-0001"
    assert "model-0002 was promoted: set by a test; rolled back" in jostle("status", store.path)[1]
    assert after("use", "starter") == "starter"
    assert after("use", "MSMFormer") == "model-0001"
    assert after("rollback") == "starter"
    other = untrained_model(tmp_path / "other", "ucn")
    assert after("use", other) == "ucn-0003"
    assert after("use", "model-0002") == "model-0002"
    assert after("use", other) == after("use", "ucn") == "ucn-0003"
    assert not any(each["rolled_back"] for each in status(store)["models"])
    assert verify(store) == []


def test_a_model_that_does_not_load_never_becomes_current(store, model, jostle):
    (model / "model.safetensors").write_bytes(b"cut short")
    code, _, error = jostle("use", store.path, model)
    assert code == 1 and "cannot read the weights" in error
    assert [record.name for record in store.models.records()] == ["starter"]


def test_a_new_model_does_not_inherit_the_choices_of_a_deleted_one(store, model):
    store.models.use(name := store.models.add(model, verdict(False), 0).name)
    shutil.rmtree(store.models.folder(name))
    assert store.models.add(model, verdict(False), 0).name != name
    assert store.models.current().name == "starter"


def test_writers_at_once_lose_nothing(store, model):
    def write(_):
        models = Store(store.path).models
        models.use(models.add(model, verdict(False), 0).name)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert [record.number for record in store.models.records()] == list(range(7))
    assert [choice.number for choice in store.models.choices()] == list(range(1, 7))


@given(st.lists(st.sampled_from(["promote", "refuse", "rollback"]), max_size=12))
def test_a_model_that_was_rolled_back_never_returns_by_itself(events):
    def record(number, verdict):
        facts = {"created": 0, "labeled_episodes": 0, "checksums": {}}
        return ModelRecord(name=str(number), number=number, verdict=verdict, **facts)

    models, choices, expected, undone = [record(0, None)], [], ["0"], set()
    for event in events:
        if event != "rollback":
            models.append(record(len(models), verdict(event == "promote")))
            expected += [models[-1].name] * (event == "promote")
        elif len(expected) > 1:
            facts = {"number": len(choices) + 1, "created": 0, "after": len(models) - 1}
            choices.append(ChoiceRecord(kind="rollback", model=expected[-1], **facts))
            undone.add(expected.pop())
    state = RegistryState(models, choices)
    assert state.current.name == state.best["msmformer"].name == expected[-1]
    assert state.rolled_back == undone


def test_a_model_that_release_0_2_promoted_is_current_and_computes_the_same(tmp_path):
    store = Store(shutil.copytree(RELEASED / "0.2", tmp_path / "store"))
    assert store.models.current().name == "model-0001" and verify(store) == []
    network = load_network(store.models.folder("model-0001")).cpu()
    then = load_file(RELEASED / "0.2-outputs.safetensors")
    embedding = network.backbone.embed_all(network.backbone(then["image"]))
    torch.testing.assert_close(embedding, then["embedding"], atol=1e-4, rtol=0)
    logits = network.decoder(embedding.flatten(1, 2))[-1].logits
    torch.testing.assert_close(logits, then["logits"], atol=1e-3, rtol=0)
    store.models.rollback()
    assert store.models.current().name == "starter"


def test_the_choices_in_a_store_of_release_0_3_still_hold(tmp_path):
    store = Store(shutil.copytree(RELEASED / "0.3", tmp_path / "store"))
    state = store.models.state()
    assert (state.current.name, state.rolled_back) == ("ucn-0001", {"model-0002"})
    assert verify(store) == []
    assert load_network(store.models.folder("model-0002")).zoom.backbone.context
