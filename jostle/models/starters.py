"""Where the shipped weights are, and the names of a model folder's files. Imports no torch."""

from pathlib import Path

WEIGHTS, CONFIG, CARD = "model.safetensors", "config.json", "card.json"
MERGER = "merger."
"""The merger's weights begin so. Release 0.9 wrote none, and gets a merger that changes nothing."""
SEGMENTERS = ("msmformer", "maskrcnn")
"""These segmenters have starter weights."""


def starter_folder(network: str) -> Path:
    return Path(__file__).parent / "weights" / network
