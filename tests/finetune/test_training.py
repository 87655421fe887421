import json
import shutil

import numpy as np
import pytest
import torch

from jostle.core.episode import EpisodeLabels
from jostle.core.errors import InputError, JostleError
from jostle.core.progress import silent
from jostle.finetune import training
from jostle.finetune.job import finetune
from jostle.finetune.optimizer import orthogonalised
from jostle.finetune.pretrain import pretrain
from jostle.finetune.samples import IGNORE
from jostle.finetune.segmenter_loss import segmenter_loss
from jostle.finetune.settings import FinetuneSettings, PretrainSettings
from jostle.finetune.training import Schedule, train
from jostle.models.folder import save_model
from jostle.models.msmformer.config import MSMFormerConfig
from jostle.models.msmformer.network import MSMFormer
from jostle.models.xmem.propagator import load_xmem
from jostle.storage.model_choice import load_segmenter
from tests.helpers import episode_of, render_boxes, tiny_episode, tiny_labels, verdict


@pytest.fixture
def labeled(store):
    for seed in range(3):
        frame, ids = render_boxes([((0.06,) * 3, 0.5, y, seed) for y in (-0.1, 0.1)], seed)
        name = store.add_episode(episode_of([frame]))
        store.add_labels(name, EpisodeLabels(ids[None], ids[None] > 9), "starter", {})
    return store


@pytest.fixture
def untrained(tmp_path):
    torch.manual_seed(0)
    save_model(tmp_path / "untrained", MSMFormer(config := MSMFormerConfig()), config, {})
    return tmp_path / "untrained"


def test_a_worse_candidate_is_refused_and_a_better_one_promoted(labeled, untrained):
    settings = FinetuneSettings(steps=2, synthetic_scenes=1)
    worse = finetune(labeled, settings, str(untrained))
    assert not worse.promoted and labeled.models.current().name == "starter"

    labeled.models.add(untrained, verdict(True), 3)
    better = finetune(labeled, settings, "starter")
    assert better.promoted and labeled.models.current().name == better.name
    assert (better.verdict.against, better.verdict.episodes) == ("model-0002", ("episode-000001",))
    card = json.loads((labeled.models.folder(better.name) / "card.json").read_text())
    assert card["label_versions"] == {"episode-000000": 1, "episode-000002": 1}


def test_damaged_episodes_are_named_and_hold_up_no_job(labeled, caplog):
    for seed in range(3):
        labeled.add_labels(labeled.add_episode(tiny_episode(seed)), tiny_labels(), "starter", {})
    (labeled.episode_folder("episode-000003") / "zarr.json").write_text("")
    for name in ("episode-000004", "episode-000005"):
        shutil.rmtree(labeled.episode_folder(name) / "color/c")
    model = finetune(labeled, FinetuneSettings(steps=1, synthetic_scenes=1))
    assert model.verdict.episodes == ("episode-000001",)
    assert all(f"episode-00000{number}" in caplog.text for number in (3, 4, 5))


def test_ignored_pixels_give_no_gradient():
    network = MSMFormer(MSMFormerConfig())
    segmenter_loss(network, torch.randn(2, 11, 32, 32), torch.full((2, 32, 32), IGNORE)).backward()
    assert not any(weight.grad is not None and weight.grad.any() for weight in network.parameters())


def test_pretraining_msmformer_learns_and_writes_a_folder_that_loads(tmp_path):
    scores = pretrain("msmformer", tmp_path, PretrainSettings(scenes=5, steps=100))
    assert scores.overlap_f > 40
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    assert load_segmenter(str(tmp_path)).segment(frame).labels.any()
    with pytest.raises(InputError, match="not empty"):
        pretrain("msmformer", tmp_path, PretrainSettings())


def test_pretraining_xmem_writes_a_folder_that_loads(tmp_path):
    pretrain("xmem", tmp_path, PretrainSettings(scenes=2, steps=4))
    assert json.loads((tmp_path / "card.json").read_text())["steps"] == 4
    assert load_xmem(tmp_path).config.input == "rgbd"


def test_training_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0)
    checkpoint, calls = tmp_path / "checkpoint.safetensors", []

    def run(network, fail_at):
        def loss():
            calls.append(network.weight.detach().clone())
            if len(calls) == fail_at:
                raise KeyboardInterrupt
            return network(torch.ones(8)).square().sum()

        return train(network, loss, Schedule(0.1, 10, steps=10), silent, checkpoint)

    with pytest.raises(KeyboardInterrupt):
        run(torch.nn.Linear(8, 8), fail_at=7)
    assert run(torch.nn.Linear(8, 8), fail_at=None) == 10
    assert len(calls) == 11 and torch.equal(calls[6], calls[7])


def test_a_loss_that_is_not_a_number_stops_training():
    network = torch.nn.Linear(8, 8)
    with pytest.raises(JostleError, match="diverged"):
        train(network, lambda: network.weight.sum() * np.nan, Schedule(0.1, 1), silent)


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_orthogonalising_evens_out_the_singular_values(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        orthogonalised(torch.randn(shape) * torch.logspace(0, 1, shape[1]))
    )
    assert 0.6 < values.min() <= values.max() < 1.3
