"""A tiny SAM 2.1 with random weights: it shows the plumbing, and nothing of the quality."""

import json
import logging
import shutil
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from jostle.core.errors import InputError
from jostle.labeling.loading import load_propagator
from jostle.labeling.settings import LabelingSettings
from jostle.models.sam2 import Sam2Propagator
from tests.helpers import tiny_episode


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    import transformers as hf

    folder, widths = tmp_path_factory.mktemp("sam2"), [8, 16, 32, 64]
    config = hf.Sam2VideoConfig(
        image_size=128,
        vision_config={
            "backbone_config": {
                "model_type": "sam2_hiera_det_model",
                "hidden_size": 8,
                "embed_dim_per_stage": widths,
                "blocks_per_stage": [1, 1, 1, 1],
            },
            "backbone_channel_list": widths[::-1],
            "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
        },
        prompt_encoder_config={"image_size": 128},
        mask_decoder_config={"mlp_dim": 16},
        memory_attention_num_layers=1,
        memory_attention_feed_forward_hidden_size=16,
        memory_attention_rope_feat_sizes=[8, 8],
        memory_fuser_intermediate_dim=16,
    )
    torch.manual_seed(0)
    hf.Sam2VideoModel(config).save_pretrained(folder)
    images = hf.Sam2ImageProcessor(size={"height": 128, "width": 128})
    hf.Sam2VideoProcessor(images, hf.Sam2VideoVideoProcessor()).save_pretrained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "sam2")


def test_masks_come_back_in_order_at_the_frames_size(folder):
    propagator = load_propagator(LabelingSettings(propagator="sam2", sam2=str(folder)))
    frames, masks = tiny_episode().frames, np.zeros((2, 48, 64), bool)
    masks[0, 6:24, 4:28] = masks[1, 24:42, 32:60] = True
    propagated = np.stack(list(propagator.propagate(iter(frames), masks, np.eye(4))))
    assert propagated.shape == (3, 2, 48, 64)
    assert 0 <= propagated.min() < propagated.max() <= 1
    assert ((propagated[0] > 0.5) != masks).mean() < 0.01
    assert [len(each) for each in propagator.propagate(frames, masks[:0], np.eye(4))] == [0] * 3


def test_a_config_as_published_loads_silently(folder, capsys, caplog, monkeypatch):
    fields = json.loads((folder / "config.json").read_text())
    fields.pop("rope_parameters", None)
    (folder / "config.json").write_text(json.dumps(fields | {"memory_attention_rope_theta": 500}))
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    capsys.readouterr()
    network = Sam2Propagator(str(folder))._network
    assert (capsys.readouterr(), caplog.messages) == (("", ""), [])
    assert network.config.rope_parameters["rope_theta"] == 500


def drop_a_tensor(path):
    weights = load_file(path)
    weights.popitem()
    save_file({name: value.clone() for name, value in weights.items()}, path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("config.json", lambda path: path.unlink()),
        ("config.json", lambda path: path.write_text('{"model_type": "bert"}')),
        ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:999])),
        ("model.safetensors", lambda path: path.rename(path.with_name("pytorch_model.bin"))),
        ("model.safetensors", drop_a_tensor),
        ("processor_config.json", lambda path: path.unlink()),
    ],
)
def test_a_damaged_folder_is_refused_in_one_line(folder, name, damage):
    damage(folder / name)
    with pytest.raises(InputError, match=rf"\A{folder}: cannot load SAM 2.1 from it: .+\Z"):
        Sam2Propagator(str(folder))


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install '\.\[sam2\]'"):
        Sam2Propagator(str(tmp_path))
