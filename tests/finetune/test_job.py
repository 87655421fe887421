import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from jostle.collector.collect import Collector
from jostle.collector.settings import CollectorSettings
from jostle.core.episode import EpisodeLabels
from jostle.core.errors import InputError
from jostle.datasets.export.job import export
from jostle.finetune.engine.worker import work
from jostle.finetune.job import finetune
from jostle.finetune.settings import FinetuneSettings, GateSettings
from jostle.models.folder import save_model
from jostle.models.networks import load_network
from jostle.storage.exclusions import exclude
from jostle.storage.models import registry
from tests.helpers import add_labeled_boxes, tiny_episode, tiny_labels, untrained_model, verdict

Quick = partial(FinetuneSettings, steps=2, synthetic_scenes=1, crops=4, gate=GateSettings(piles=4))


@pytest.fixture
def labeled(store):
    return add_labeled_boxes(store, pushed=True)


@pytest.fixture
def blind(labeled, tmp_path):
    """The store, with a current model that the starter is far better than."""
    labeled.models.use(labeled.models.adopt(untrained_model(tmp_path / "blind")).name)
    return labeled


def card(store, model):
    return json.loads((store.models.folder(model.name) / "card.json").read_text())


def test_a_better_candidate_is_promoted_with_its_card_and_curves(blind):
    model = finetune(blind, Quick(steps=5), "starter")
    assert model.promoted and blind.models.current().name == model.name
    assert (model.verdict.against, model.verdict.episodes) == (
        "msmformer-0001",
        ("episode-000001",),
    )
    facts = card(blind, model)
    assert facts["label_versions"] == {"episode-000000": 1, "episode-000002": 1}
    assert (facts["parent"], facts["seed"], facts["steps"]) == ("starter", 2000, 5)
    assert facts["scores"]["candidate"] == model.verdict.candidate
    (curves,) = blind.work.glob("curves/*/events.out.tfevents.*")
    assert b"msmformer/loss" in curves.read_bytes()
    before, after = (load_network(blind.models.folder(name)) for name in ("starter", model.name))
    assert not before.predictor.weight.equal(after.predictor.weight)
    torch.testing.assert_close(*(each.backbone.trunk.state_dict() for each in (before, after)))


def test_a_starter_of_release_0_7_is_tuned_in_both_stages_and_promoted(blind, old_starters):
    model = finetune(blind, Quick(steps=5, zoom_share=0.2), str(old_starters / "msmformer"))
    assert model.promoted and model.verdict.synthetic_candidate["overlap_f"] > 85
    before, after = map(load_network, (old_starters / "msmformer", blind.models.folder(model.name)))
    assert after.config == before.config and after.config.encoding == "table"
    assert not before.zoom.backbone.head.weight.equal(after.zoom.backbone.head.weight)


@pytest.mark.slow
def test_a_model_trained_on_shuffled_labels_is_refused(labeled):
    settings = Quick(steps=70, learning_rate=4e-3)
    control = finetune(labeled, settings)
    assert control.verdict.gain > -2
    labeled.models.use("starter")
    rng = np.random.default_rng(0)
    for name in ("episode-000000", "episode-000002"):
        tiles = labeled.read_labels(name).ids[0].reshape(12, 40, 16, 40).swapaxes(1, 2)
        tiles = rng.permutation(tiles.reshape(-1, 40, 40)).reshape(tiles.shape)
        ids = tiles.swapaxes(1, 2).reshape(1, 480, 640)
        labeled.add_labels(name, EpisodeLabels(ids, ids > 9), "starter", {})
    model = finetune(labeled, settings)
    assert not model.promoted and model.verdict.gain < control.verdict.gain - 10
    assert labeled.models.current().name == "starter"


@pytest.mark.parametrize(
    ("network", "input", "tiled"),
    [
        ("msmformer", "rgb", False),
        ("maskrcnn", "rgbd", False),
        ("maskrcnn", "rgb", True),
        ("ucn", "rgbd", False),
    ],
)
def test_every_network_is_tuned_gated_and_used(labeled, jostle, tmp_path, network, input, tiled):
    folder = untrained_model(tmp_path / "new", network, input, tiled)
    model = finetune(labeled, Quick(), str(folder))
    assert (model.network, model.promoted) == (network, False)
    assert model.verdict.against == "starter" and model.verdict.gain < -20
    assert jostle("use", labeled.path, model.name)[0] == 0
    with Collector(labeled, CollectorSettings(pushes=0, grasps=0, zoom=True)) as collector:
        assert labeled.record(collector.collect().name).model == model.name


def test_a_network_has_its_best_even_when_it_loses_to_the_current_model(labeled, tmp_path):
    labeled.models.adopt(untrained_model(tmp_path / "new", "maskrcnn"))
    model = finetune(labeled, Quick(), "maskrcnn")
    assert not model.promoted and "best maskrcnn so far" in model.outcome
    assert labeled.models.state().best["maskrcnn"].name == model.name


def test_the_users_own_frames_can_refuse_a_candidate(blind, tmp_path):
    export(blind, tmp_path / "own", "frames")
    own = tmp_path / "own/episode-000000"
    # By these labels the table is bare, which only the blind model gets right.
    Image.fromarray(np.zeros((480, 640), np.uint8)).save(own / "label/0.png")
    shutil.rmtree(own / "unsure")
    settings = Quick(gate=GateSettings(frames=own, piles=4))
    assert (
        "but it lost 100.0 on your labelled frames" in finetune(blind, settings, "starter").outcome
    )

    shutil.rmtree(own / "label")
    with pytest.raises(InputError, match="no images in label"):
        finetune(blind, settings, launch=None)


def test_a_candidate_that_forgets_the_synthetic_scenes_is_refused(blind, tmp_path):
    def forget(task, progress):
        work(task, progress)
        network = load_network(task.trained)
        network.embed.waves *= 0
        save_model(task.trained, network, network.config, task.result())

    model = finetune(blind, Quick(), "starter", launch=forget)
    assert model.verdict.gain > 5
    assert not model.promoted and "on synthetic scenes" in model.outcome


def test_the_child_of_a_model_that_is_rolled_back_meanwhile_is_not_promoted(blind):
    first = finetune(blind, Quick(), "starter")

    def with_rollback(task, progress):
        work(task, progress)
        blind.models.rollback()

    second = finetune(blind, Quick(), launch=with_rollback)
    assert second.verdict.against == blind.models.current().name == "msmformer-0001"
    assert f"trained from {first.name}, which was rolled back" in second.outcome
    with pytest.raises(InputError, match="was rolled back"):
        finetune(blind, Quick(), first.name)


def test_a_choice_made_while_the_gate_judges_is_judged_against(blind):
    def choose(stage, done):
        if stage.startswith("checking"):
            blind.models.use("starter")

    model = finetune(blind, Quick(), "starter", choose)
    assert model.verdict.against == "starter" and not model.promoted


def test_a_killed_job_goes_on_from_its_checkpoint(blind):
    settings, seen = Quick(steps=10, checkpoint_seconds=0), []

    def watch(stage, done):
        if stage.startswith("training"):
            seen.append(round(10 * done))
            if len(seen) == 10:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        finetune(blind, settings, progress=watch)
    add_labeled_boxes(blind, 1)
    model = finetune(blind, settings, progress=watch)
    assert (card(blind, model)["steps"], len(card(blind, model)["episodes"])) == (10, 2)
    assert model.labeled_episodes == 3
    assert seen == [*range(10), 9]
    assert not (blind.work / "training").exists()


def test_damaged_episodes_are_named_and_hold_up_no_job(labeled, caplog):
    for seed in range(3):
        labeled.add_labels(labeled.add_episode(tiny_episode(seed)), tiny_labels(), "starter", {})
    (labeled.episode_folder("episode-000003") / "zarr.json").write_text("")
    for name in ("episode-000004", "episode-000005"):
        shutil.rmtree(labeled.episode_folder(name) / "color/c")
    model = finetune(labeled, Quick(steps=1))
    assert model.verdict.episodes == ("episode-000001",)
    assert all(f"episode-00000{number}" in caplog.text for number in (3, 4, 5))


def test_a_candidate_is_refused_if_one_of_its_episodes_is_excluded_meanwhile(blind):
    def launch(task, progress):
        work(task, progress)
        exclude(blind, ["episode-000000"])

    model = finetune(blind, Quick(), "starter", launch=launch)
    assert not model.promoted and "has been excluded" in model.verdict.reason


@pytest.mark.parametrize("failing", [0, 1])
def test_one_failed_read_of_the_current_model_does_not_unseat_it(labeled, monkeypatch, failing):
    """Its first read, or one at the gate. The candidate would beat the model before it."""
    models = labeled.models
    blind = models.adopt(untrained_model(labeled.path.parent / "blind")).name
    models.use(blind)
    good = models.add(models.folder("starter"), verdict(True), 3).name
    usable, digest, calls = models.usable, registry._digest, iter(range(99))

    def flaky():
        with monkeypatch.context() as patch:
            if next(calls) == failing:
                patch.setattr(
                    registry, "_digest", lambda at: "" if good in at.parts else digest(at)
                )
            return usable()

    monkeypatch.setattr(models, "usable", flaky)
    model = finetune(labeled, Quick(steps=1, learning_rate=1e-9))
    assert model.verdict.against == models.current().name == good
    assert not models.state().rolled_back


def test_a_damaged_current_model_is_passed_over_as_parent_and_as_rival(blind):
    damaged = blind.models.add(blind.models.folder("starter"), verdict(True), 3).name
    (blind.models.folder(damaged) / "model.safetensors").write_text("")
    model = finetune(blind, Quick(steps=1))
    assert card(blind, model)["parent"] == model.verdict.against == "msmformer-0001"
