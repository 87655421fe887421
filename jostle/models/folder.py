"""A model folder: `model.safetensors`, `config.json` and `card.json`. None of them holds code."""

import json
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from jostle.core.errors import InputError
from jostle.models.gpus import best_device
from jostle.models.starters import CARD, CONFIG, MERGER, WEIGHTS


def save_model(folder: Path, network: nn.Module, config: BaseModel, card: dict[str, Any]) -> None:
    """Write the three files into a folder, with the weights in float16."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {
        name: (value.half() if value.ndim > 1 else value).contiguous().cpu()
        for name, value in network.state_dict().items()
    }
    (folder / WEIGHTS).write_bytes(save(weights))
    (folder / CONFIG).write_text(config.model_dump_json(indent=2) + "\n")
    write_card(folder, card)


def write_card(folder: Path, card: dict[str, Any]) -> None:
    (folder / CARD).write_text(json.dumps(card, indent=2) + "\n")


def load_weights(network: nn.Module, path: Path) -> None:
    """Fill the network from a safetensors file, and make it ready for inference."""
    try:
        set_weights(network, load_file(path), path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights: {error}") from error


def set_weights(network: nn.Module, weights: dict[str, torch.Tensor], source: Path) -> None:
    own = network.state_dict()
    if not any(str(name).startswith(MERGER) for name in weights):
        weights = weights | {name: own[name] for name in own if name.startswith(MERGER)}
    wanted = {name: value.shape for name, value in own.items()}
    given = {name: getattr(value, "shape", None) for name, value in weights.items()}
    if wrong := sorted(str(name) for name, _ in wanted.items() ^ given.items()):
        raise InputError(f"{source}: these are another network's weights: {wrong[0]} does not fit")
    network.load_state_dict(weights)
    place(network).eval()


def place(network: nn.Module) -> nn.Module:
    """Move the network to the GPU if there is one, in the layout that convolves fastest."""
    return network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
