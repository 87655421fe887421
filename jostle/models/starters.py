"""Where the shipped weights are, and the names of a model folder's files. Imports no torch."""

from pathlib import Path

WEIGHTS, CONFIG, CARD = "model.safetensors", "config.json", "card.json"
SEGMENTERS = ("msmformer", "maskrcnn")
"""These segmenters have starter weights."""


def starter_folder(network: str) -> Path:
    return Path(__file__).parent / "weights" / network
