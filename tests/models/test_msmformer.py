import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from jostle.core.errors import InputError
from jostle.models.msmformer.decoder import HypersphereAttention, find_modes
from jostle.models.starters import starter_folder
from jostle.storage.model_choice import load_segmenter
from jostle.vision.measures import score
from jostle.vision.points import resize_exact, resize_frame
from tests.helpers import render_boxes


@pytest.mark.parametrize("scale", [0.5, 1, 1.99])
@pytest.mark.parametrize("model", ["msmformer", "depth"])
def test_separate_boxes_are_found_at_any_image_size(model, scale):
    frame, ids = render_boxes([((0.06, 0.05, 0.07), 0.5, y, y) for y in (-0.12, 0, 0.12)])
    frame = resize_frame(frame, scale)
    found = load_segmenter(model).segment(frame)
    assert found.labels.max() == len(found.scores) == 3
    assert score(found.labels, resize_exact(ids, frame.depth.shape)).overlap_f > 85
    assert not load_segmenter(model).segment(replace(frame, depth=0 * frame.depth)).labels.any()


def test_mean_shift_finds_each_cluster_once():
    torch.manual_seed(0)
    centres = torch.eye(32)[:5]
    points = F.normalize(centres.repeat(60, 1) + 0.03 * torch.randn(300, 32), dim=-1)
    modes, _, distinct = find_modes(points[None], 20)
    assert distinct.sum() == 5
    assert ((modes[distinct] @ centres.T).amax(dim=0) > 0.99).all()


def test_attention_is_the_papers_equation():
    torch.manual_seed(0)
    layer, queries, pixels = HypersphereAttention(8, 1), torch.randn(1, 2, 8), torch.randn(1, 5, 8)
    allowed = torch.tensor([[[True, False, True, False, True], [False, True, True, True, True]]])
    q, k = F.normalize(layer.query(queries), dim=-1), F.normalize(layer.key(pixels), dim=-1)
    weights = (30 * q @ k.mT + allowed.float().log()).softmax(dim=-1)
    expected = layer.out(F.normalize(weights @ layer.value(pixels), dim=-1))
    torch.testing.assert_close(layer(queries, pixels, allowed), expected)


def test_bad_model_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="is no model"):
        load_segmenter(str(tmp_path))
    with pytest.raises(InputError, match="network"):
        load_segmenter(str(starter_folder("xmem")))
    broken = shutil.copytree(starter_folder("msmformer"), tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(np.zeros(50).tobytes())
    with pytest.raises(InputError, match="cannot read the weights"):
        load_segmenter(str(broken))


def test_starter_weights_have_cards_and_fit_their_budget():
    folders = [starter_folder(network) for network in ("msmformer", "xmem")]
    assert sum((folder / "model.safetensors").stat().st_size for folder in folders) < 30e6
    for folder in folders:
        card = json.loads((folder / "card.json").read_text())
        assert card["command"].startswith(f"jostle pretrain {folder.name}")
        assert {"seed", "synthetic_scores"} <= card.keys()
