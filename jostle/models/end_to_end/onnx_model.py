"""A model folder as one ONNX model. Imports no torch for a network of the usual dimensions.

Tracing takes about a minute, so each network's graph ships traced, with its weights as inputs.
"""

from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jostle.core.errors import InputError
from jostle.models.configs import EndToEndConfig, new_config
from jostle.models.starters import MERGER, WEIGHTS

INPUTS, OUTPUTS = ("color", "depth", "intrinsics"), ("labels", "scores")
USES_DEPTH = "uses_depth"
"""This input is 1, or 0 for a network of colour alone."""


def graph_path(network: str) -> Path:
    return Path(__file__).parent / "graphs" / f"{network}.onnx"


def onnx_model(folder: Path, config: EndToEndConfig) -> onnx.ModelProto:
    if config == new_config(config.network, "small", config.input):
        model = onnx.load(graph_path(config.network))
    else:
        from jostle.models.end_to_end.tracing import traced

        model = traced(config)
    path = folder / WEIGHTS
    try:
        weights = load_file(path) | {USES_DEPTH: np.array(config.input == "rgbd")}
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"{path}: cannot read the weights: {error}") from error
    has_merger = any(name.startswith(MERGER) for name in weights)
    for wanted in model.graph.input[len(INPUTS) :]:
        name, shape = wanted.name, [side.dim_value for side in wanted.type.tensor_type.shape.dim]
        if name.startswith(MERGER) and not has_merger:
            weights[name] = np.zeros(shape)
        if name not in weights or list(weights[name].shape) != shape:
            raise InputError(f"{path}: these are another network's weights: {name} does not fit")
        tensor = onnx.numpy_helper.from_array(weights[name].astype(np.float32), name)
        model.graph.initializer.append(tensor)
    del model.graph.input[len(INPUTS) :]
    model.producer_name, model.producer_version = "jostle", version("jostle")
    return model
