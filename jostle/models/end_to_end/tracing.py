"""Trace a network into an ONNX graph. Run as a program, this writes the graphs that ship."""

import onnx
import torch
from onnxscript import ir, optimizer
from torch.export import Dim

from jostle.models.configs import EndToEndConfig, new_config
from jostle.models.end_to_end.graph import FrameGraph
from jostle.models.end_to_end.network import EndToEndModel
from jostle.models.end_to_end.onnx_model import INPUTS, OUTPUTS, USES_DEPTH, graph_path
from jostle.models.networks import build_network
from jostle.models.starters import SEGMENTERS

_OPSET = 18
"""This is the first in which `Resize` can antialias. ONNX Runtime has run it since 1.14."""


def traced(config: EndToEndConfig) -> onnx.ModelProto:
    """Give the graph with an input for each weight, under its name in a model folder."""
    network = build_network(config)  # type: ignore[arg-type]
    assert isinstance(network, EndToEndModel)
    example = torch.zeros(480, 640, 3, dtype=torch.uint8), torch.zeros(480, 640), torch.ones(4)
    sides = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    with torch.no_grad():
        program = torch.onnx.export(
            FrameGraph(network).eval(),
            example,
            dynamic_shapes=(sides, sides, None),
            input_names=INPUTS,
            output_names=OUTPUTS,
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model.graph
    for name in sorted([*network.state_dict(), USES_DEPTH]):
        # Folding constants would bake the weights in, so they stop being constants first.
        if (weight := graph.initializers.pop(f"network.{name}", None)) is not None:
            weight.const_value, weight.name = None, name
            graph.inputs.extend([weight] if weight.uses() else [])
    optimizer.optimize(program.model)
    _tidy(graph)
    return ir.to_proto(program.model)


def _tidy(graph: ir.Graph) -> None:
    """Name the interface's dimensions, and drop the notes, which hold the source files' paths."""
    interface = *graph.inputs[:2], *graph.outputs
    for node in graph.all_nodes():
        node.metadata_props.clear()
        for value in node.outputs:
            value.metadata_props.clear()
            value.shape = None
    graph.metadata_props.clear()
    for value in (*graph.inputs, *graph.initializers.values()):
        value.metadata_props.clear()
    image = "height", "width"
    for value, shape in zip(interface, ((*image, 3), image, image, ("objects",)), strict=True):
        value.shape = ir.Shape(shape)


if __name__ == "__main__":
    for name in SEGMENTERS:
        config = new_config(name, "small")
        assert isinstance(config, EndToEndConfig)
        onnx.save(traced(config), graph_path(name))
