import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import jostle as api
from jostle.core.errors import InputError
from jostle.core.segmenter import Segmentation
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.models.inference import infer
from jostle.models.msmformer.attention import HypersphereAttention
from jostle.models.msmformer.seeded import find_modes
from jostle.models.starters import starter_folder
from jostle.models.zooming import zoomed
from jostle.storage.models.loading import load_segmenter
from jostle.vision import table
from jostle.vision.metrics import score
from jostle.vision.points import resize_exact, resize_frame
from tests.helpers import render_boxes, untrained_model


@pytest.mark.parametrize("scale", [0.5, 1, 1.99])
@pytest.mark.parametrize(
    ("model", "zoom"),
    [("msmformer", False), ("msmformer", True), ("maskrcnn", False), ("depth", False)],
)
def test_separate_boxes_are_found_at_any_image_size(model, zoom, scale):
    frame, ids = render_boxes([((0.06, 0.05, 0.07), 0.5, y, y) for y in (-0.12, 0, 0.12)])
    frame = resize_frame(frame, scale)
    found = load_segmenter(model, zoom).segment(frame)
    assert found.labels.max() == len(found.scores) == 3
    assert score(found.labels, resize_exact(ids, frame.depth.shape)).overlap_f > 85


@pytest.mark.parametrize("model", ["msmformer", "maskrcnn"])
def test_a_frame_without_depth_gives_objects_from_colour_and_says_so(shared, model):
    folder = FramesFolder(shared / "data/real/stills/hots")
    frame = folder.frame(folder.names[0])
    found = load_segmenter(model).segment(replace(frame, depth=0 * frame.depth))
    assert "colour alone" in found.doubt
    assert score(found.labels, folder.truth()[0]).pct75 > 70


@pytest.mark.parametrize("model", ["msmformer", "maskrcnn"])
def test_the_starters_fit_no_plane(monkeypatch, model):
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    monkeypatch.delattr(table, "_largest_planes")
    assert api.load_segmenter(model).segment(frame).labels.max() == 1


def test_zooming_in_parts_two_boxes_that_were_taken_for_one_unless_that_was_certain(old_starters):
    frame, ids = render_boxes([((0.06, 0.05, 0.07), 0.5, y, 0) for y in (-0.03, 0.03)])
    network = load_segmenter(old_starters / "msmformer").network.zoom
    closer = partial(infer, network, T_table_camera=table.find_table(frame).T_table_camera)
    for sureness, parted in ((0.7, 100), (1.0, 0)):
        merged = Segmentation(np.minimum(ids, 1), np.full(1, sureness))
        found = zoomed(closer, 128, frame, merged, 0.5)
        assert score(found.labels, ids).pct75 == parted
    for model in ("maskrcnn", "depth"):
        with pytest.raises(InputError, match="no zoom-in stage"):
            load_segmenter(model, zoom=True)


def test_a_model_of_colour_alone_never_looks_at_depth(tmp_path):
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    segmenter = load_segmenter(untrained_model(tmp_path, "ucn", "rgb"))
    segmenter.network.backbone.head.bias.data[0] = 1
    seeing, blind = (segmenter.segment(f) for f in (frame, replace(frame, depth=0 * frame.depth)))
    assert seeing.labels.any()
    np.testing.assert_array_equal(seeing.labels, blind.labels)


def test_a_users_frame_may_have_nan_or_float64_but_not_millimetres():
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    segmenter = load_segmenter("msmformer")
    theirs = replace(frame, depth=np.where(frame.depth > 0, frame.depth.astype(float), np.nan))
    np.testing.assert_array_equal(*(segmenter.segment(f).labels for f in (frame, theirs)))
    with pytest.raises(InputError, match="in metres"):
        segmenter.segment(replace(frame, depth=(1000 * frame.depth).astype(np.uint16)))


PROGRAM = """
import sys, numpy as np, jostle
frame = jostle.Frame(*np.load(sys.argv[1]).values(), jostle.Calibration(600, 600, 319.5, 239.5))
print([int(jostle.load_segmenter(model).segment(frame).labels.max()) for model in sys.argv[2:]])
print({"ray", "pybullet"} & set(sys.modules))
"""


def test_any_program_can_use_a_model_without_ray_or_pybullet(store, tmp_path):
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    np.savez(tmp_path / "frame.npz", frame.color, frame.depth)
    arguments = [tmp_path / "frame.npz", store.path, starter_folder("maskrcnn")]
    done = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True)
    assert done.stdout.splitlines() == [b"[1, 1]", b"set()"], done.stderr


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
    folders = [starter_folder(network) for network in ("msmformer", "maskrcnn", "xmem", "shapes")]
    assert sum((folder / "model.safetensors").stat().st_size for folder in folders) < 30e6
    for folder in folders:
        card = json.loads((folder / "card.json").read_text())
        assert card["command"].startswith(f"jostle pretrain {folder.name}")
        assert {"seed", "synthetic_scores"} <= card.keys()
