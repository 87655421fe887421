"""The exported graph: ONNX Runtime runs it alone, on any frame, and it is what PyTorch computes."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jostle.core.frame import Calibration, Frame
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.models.configs import new_config
from jostle.models.end_to_end.onnx_model import graph_path
from jostle.models.end_to_end.runtime import onnx_runner, torch_runner
from jostle.models.starters import SEGMENTERS, starter_folder
from jostle.vision.metrics import score
from tests.helpers import render_boxes, untrained_model

ALONE = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.update(dict.fromkeys(["jostle", "torch", "onnx"]))
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
labels, scores = session.run(["labels", "scores"], dict(np.load(sys.argv[2])))
assert labels.max() == len(scores)
np.save(sys.argv[3], labels)
"""


@pytest.fixture(scope="module", params=SEGMENTERS)
def network(request):
    return request.param


@pytest.fixture(scope="module")
def run(network):
    return onnx_runner(starter_folder(network), new_config(network, "small"))


def test_onnx_runtime_alone_gives_the_labels_of_segment(jostle, shared, tmp_path, network):
    folder = FramesFolder(shared / "data/real/stills/robot-m2t2")
    model, inputs, outputs = tmp_path / "new/m.onnx", tmp_path / "in.npz", tmp_path / "out.npy"
    assert jostle("export-model", network, model)[0] == 0
    onnx.checker.check_model(model, full_check=True)
    assert jostle("segment", folder.path, tmp_path / "labels", "--model", network)[0] == 0
    frame = folder.frame(folder.names[0])
    intrinsics = np.float32([getattr(frame.calibration, key) for key in ("fx", "fy", "cx", "cy")])
    np.savez(inputs, color=frame.color, depth=frame.depth, intrinsics=intrinsics)
    subprocess.run([sys.executable, "-c", ALONE, model, inputs, outputs], check=True)
    ours = np.array(Image.open(tmp_path / f"labels/{folder.names[0]}.png"))
    assert ours.max() > 4 and score(np.load(outputs), ours).overlap_f > 99


def test_pytorch_gives_what_the_shipped_graph_does(shared, network, run):
    folder, in_torch = FramesFolder(shared / "data/mosd"), torch_runner(starter_folder(network))
    for frame in map(folder.frame, folder.names[-2:]):
        ours, theirs = run(frame), in_torch(frame)
        assert score(ours.labels, theirs.labels).overlap_f > 99.9
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=0.01)


def test_a_model_without_a_merger_is_the_same_in_both(shared, network, mergerless_starters):
    frames, folder = FramesFolder(shared / "data/mosd"), mergerless_starters / network
    frame = frames.frame(frames.names[-1])
    ours = onnx_runner(folder, new_config(network, "small"))(frame)
    assert score(ours.labels, torch_runner(folder)(frame).labels).overlap_f > 99.9


@pytest.mark.slow
def test_the_shipped_graph_is_what_the_code_traces_to(network):
    from jostle.models.end_to_end.tracing import traced

    same = traced(new_config(network, "small")) == onnx.load(graph_path(network))
    assert same, "run `make graphs`"


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([0, 0.7, -1, np.nan, -np.inf]))
def test_any_frame_gives_ids_from_1_with_none_missing(run, height, width, depth):
    rng = np.random.default_rng((height, width))
    color = np.kron(rng.integers(256, size=(8, 8, 3)), np.ones((25, 25, 1))).astype(np.uint8)
    depths = np.full((height, width), depth, np.float32)
    found = run(Frame(color[:height, :width], depths, Calibration(500, 500, 0, 0)))
    assert found.labels.shape == (height, width)
    assert np.setdiff1d(found.labels, 0).tolist() == list(range(1, len(found.scores) + 1))
    assert ((found.scores >= 0) & (found.scores <= 1)).all()


def test_a_graph_of_colour_alone_never_looks_at_depth(tmp_path, network, run):
    frame, _ = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    folder = shutil.copytree(starter_folder(network), tmp_path / "model")
    seen = onnx_runner(folder, new_config(network, "small", "rgb"))(frame)
    blind = run(replace(frame, depth=0 * frame.depth))
    np.testing.assert_allclose(seen.scores, blind.scores, atol=1e-4)
    assert seen.scores.tolist() != run(frame).scores.tolist()


def test_what_cannot_be_exported_is_named_and_nothing_is_written(jostle, tmp_path):
    old = untrained_model(tmp_path / "old", tiled=True)
    mixed = shutil.copytree(starter_folder("msmformer"), tmp_path / "mixed")
    (mixed / "config.json").write_text(json.dumps({"network": "maskrcnn", "trunk": "mobilenetv4"}))
    for model, name, cause in (
        (old, "m.onnx", "fitting the table"),
        (mixed, "m.onnx", "another network's weights"),
        ("depth", "m.onnx", "is no model"),
        ("msmformer", "m.txt", "ends in .onnx"),
    ):
        status, _, errors = jostle("export-model", model, tmp_path / "out" / name)
        assert status == 1 and cause in errors
    assert not (tmp_path / "out").exists()


def test_segmenting_leaves_no_trace_of_onnx_runtimes_telemetry(tmp_path):
    program = "import jostle; jostle.load_segmenter()"
    subprocess.run([sys.executable, "-c", program], check=True, env={"HOME": str(tmp_path)})
    assert list(tmp_path.rglob("*onnxruntime*")) == []


def test_segmenting_leaves_the_callers_arithmetic_as_it_was(run):
    run(render_boxes([])[0])
    assert np.nextafter(0.0, 1.0) * np.float64(2) > 0
