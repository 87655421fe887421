import json
from functools import cache

import pytest
import timm
import torch

from jostle.core.errors import InputError
from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.finetune.data import shapes
from jostle.finetune.engine import initial_weights
from jostle.finetune.engine.initial_weights import start_from
from jostle.finetune.gate import checks
from jostle.finetune.pretrain import pretrain
from jostle.finetune.settings import PretrainSettings
from jostle.models.configs import new_config
from jostle.models.networks import build_network, load_network
from jostle.models.shape_network import load_shape_network
from jostle.models.starters import starter_folder
from jostle.models.xmem.propagator import load_xmem
from jostle.storage.models.loading import load_segmenter
from tests.helpers import render_boxes


@pytest.mark.parametrize(
    ("network", "start", "steps"),
    [pytest.param("msmformer", "nothing", 110, marks=pytest.mark.slow), ("ucn", "0.7", 6)],
)
def test_pretraining_learns_and_writes_a_folder_that_loads(
    tmp_path, request, network, start, steps
):
    start = str(request.getfixturevalue("old_starters") / "msmformer") if start == "0.7" else start
    settings = PretrainSettings(scenes=5, steps=steps, crops=3, start=start)
    assert pretrain(network, tmp_path, settings).overlap_f > 30
    assert {path.name for path in tmp_path.iterdir()} == {
        *("model.safetensors", "config.json", "card.json", "curves")
    }
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    assert load_segmenter(tmp_path, zoom=network == "msmformer").segment(frame).labels.any()
    with pytest.raises(InputError, match="not empty"):
        pretrain(network, tmp_path, settings)


def test_pretraining_xmem_goes_on_after_a_kill_but_only_with_the_same_settings(tmp_path):
    settings, seen = PretrainSettings(scenes=2, steps=4, checkpoint_seconds=0), []

    def watch(stage, done):
        seen.extend([done] * stage.startswith("training"))
        if seen == [0, 0.25, 0.5] and stage.startswith("training"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretrain("xmem", tmp_path, settings, watch)
    with pytest.raises(InputError, match="unfinished run with other settings"):
        pretrain("ucn", tmp_path, settings)
    pretrain("xmem", tmp_path, settings, watch)
    assert seen == [0, 0.25, 0.5, 0.5, 0.75]
    assert json.loads((tmp_path / "card.json").read_text())["steps"] == 4
    assert load_xmem(tmp_path).config.input == "rgbd"


def test_the_shape_network_pretrains_and_is_no_segmenter(tmp_path, monkeypatch):
    monkeypatch.setattr(shapes, "_CHECK_SCENES", 2)
    scores = pretrain("shapes", tmp_path, PretrainSettings(scenes=2, steps=3, crops=2))
    card = json.loads((tmp_path / "card.json").read_text())
    assert card["synthetic_scores"] == scores and list(scores) == [*SHAPE_CLASSES, "all"]
    assert "scenes only" in card["data"] and "alignment=True" in card["command"]
    assert load_shape_network(tmp_path).config.input == "depth"
    with pytest.raises(InputError, match="finds shapes, not objects"):
        load_segmenter(tmp_path)


def test_a_network_can_start_from_another_ones_backbone_if_it_fits():
    network = build_network(new_config("maskrcnn", "small"))
    start_from(network, "msmformer")
    starter = load_network(starter_folder("msmformer"))
    torch.testing.assert_close(network.backbone.state_dict(), starter.backbone.cpu().state_dict())
    with pytest.raises(InputError, match="no weights that fit"):
        start_from(build_network(new_config("ucn", "small", "rgb")), "msmformer")


def test_a_network_goes_on_from_all_of_a_model_of_its_own_kind():
    start_from(network := build_network(new_config("msmformer", "small")), "msmformer")
    starter = load_network(starter_folder("msmformer")).cpu()
    torch.testing.assert_close(network.state_dict(), starter.state_dict())


def test_training_the_heads_alone_leaves_the_backbone_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "_SCENES", 1)
    settings = PretrainSettings(scenes=1, steps=3, crops=2, start="msmformer", heads_only=True)
    pretrain("maskrcnn", tmp_path, settings)
    before, after = map(load_network, (starter_folder("msmformer"), tmp_path))
    torch.testing.assert_close(after.backbone.state_dict(), before.backbone.state_dict())
    assert after.box_predictor.weight.any()
    started, card = (
        json.loads((each / "card.json").read_text())
        for each in (starter_folder("msmformer"), tmp_path)
    )
    assert card["start_card"] == started
    with pytest.raises(InputError, match="a model as pretrain"):
        pretrain("maskrcnn", tmp_path / "other", PretrainSettings(heads_only=True))


@pytest.mark.parametrize(
    ("network", "input", "trunk"),
    [("ucn", "rgbd", "trunks.1"), ("ucn", "rgb", "trunks.0"), ("maskrcnn", "rgb", "body")],
)
def test_timms_resnets_fit_the_paper_backbones(monkeypatch, network, input, trunk):
    weights = cache(lambda name: timm.create_model(name.split(".")[0], num_classes=0).state_dict())
    monkeypatch.setattr(initial_weights, "_imagenet_weights", weights)
    start_from(network := build_network(new_config(network, "paper", input)), "imagenet")
    taken = network.backbone.get_submodule(f"{trunk}.layer4.2.conv2").weight
    assert taken.equal(
        weights("resnet34.a1_in1k" if input == "rgbd" else "resnet50.a1_in1k")[
            "layer4.2.conv2.weight"
        ]
    )
