"""Run an end-to-end network: in PyTorch on a GPU, and else in ONNX Runtime, which is faster."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.configs import EndToEndConfig
from jostle.models.end_to_end.onnx_model import INPUTS, onnx_model

_GPU_DRIVERS = "/dev/nvidiactl", "/dev/dxg", "/dev/kfd"
"""Without NVIDIA's, WSL's or AMD's device there is no GPU, and torch need not be imported."""

type Runner = Callable[[Frame], Segmentation]


def load_runner(folder: Path, config: EndToEndConfig) -> Runner:
    if any(Path(each).exists() for each in _GPU_DRIVERS):
        from jostle.models.gpus import best_device

        if best_device().type != "cpu":
            return torch_runner(folder)
    return onnx_runner(folder, config)


def onnx_runner(folder: Path, config: EndToEndConfig) -> Runner:
    # Its official builds report to their maker over the network, unless this is set before import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # It does not read this variable itself, and would count the cores that it may not use too.
    options.intra_op_num_threads = _threads(os.environ.get("OMP_NUM_THREADS", ""))
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # `set_denormal_as_zero` must stay off: it changes the caller's thread, and SciPy then crashes.
    model = onnx_model(folder, config).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(frame: Frame) -> Segmentation:
        labels, scores = session.run(None, dict(zip(INPUTS, _arrays(frame), strict=True)))
        return Segmentation(labels.astype(np.uint16), scores)

    return run


def torch_runner(folder: Path) -> Runner:
    import torch

    from jostle.models.end_to_end.graph import FrameGraph
    from jostle.models.end_to_end.network import EndToEndModel
    from jostle.models.networks import load_network

    network = load_network(folder)
    assert isinstance(network, EndToEndModel)
    graph, device = FrameGraph(network), next(network.parameters()).device

    @torch.inference_mode()
    def run(frame: Frame) -> Segmentation:
        labels, scores = graph(*(torch.tensor(each, device=device) for each in _arrays(frame)))
        return Segmentation(labels.cpu().numpy().astype(np.uint16), scores.cpu().numpy())

    return run


def _threads(wanted: str) -> int:
    return int(wanted) if wanted.isdecimal() else os.process_cpu_count() or 1


def _arrays(frame: Frame) -> tuple[Array, Array, Array]:
    camera = frame.calibration
    intrinsics = np.array([camera.fx, camera.fy, camera.cx, camera.cy], np.float32)
    return np.ascontiguousarray(frame.color), np.ascontiguousarray(frame.depth), intrinsics
