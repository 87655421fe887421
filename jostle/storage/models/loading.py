"""What a user may write for a model: a name, a model folder, or a store."""

import os
from pathlib import Path

from jostle.core.errors import InputError
from jostle.core.segmenter import Segmenter
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.starters import CONFIG, SEGMENTERS, starter_folder
from jostle.storage.records import ModelRecord
from jostle.storage.store import Store
from jostle.storage.zarr import groups


def model_folder(choice: str | os.PathLike[str], others: list[str] | None = None) -> Path:
    """Find a model's folder: a network's name means its starter, and a store its current model.

    `others` are further names that the caller takes, for the error.
    """
    path = Path(choice)
    # Where a network's name means a store's best of it, the suffix asks for the installed starter.
    if isinstance(choice, str) and (name := choice.lower().removesuffix("-starter")) in SEGMENTERS:
        return starter_folder(name)
    if (path / CONFIG).is_file():
        return path
    if groups.is_group(path):
        models = Store(path).models
        return models.folder(models.current().name)
    if str(choice).lower() == "ucn":
        raise InputError("UCN has no starter weights: make some with `jostle pretrain ucn OUT`")
    known = ", ".join([*(others or ()), *SEGMENTERS])
    raise InputError(f"{str(choice)!r} is no model: give {known}, a model folder or a store")


def stored_model(choice: str, store: Store) -> ModelRecord:
    """Find a store's model by name, or copy in what `model_folder` takes, if it loads."""
    records = {record.name: record for record in store.models.records()}
    if choice in records:
        return records[choice]
    folder = model_folder(choice, list(records))
    NetworkSegmenter.load(folder)
    return store.models.adopt(folder)


def load_segmenter(model: str | os.PathLike[str] = "msmformer", zoom: bool = False) -> Segmenter:
    """Load `depth`, or what `model_folder` takes. `zoom` adds MSMFormer's zoom-in stage."""
    if isinstance(model, str) and model.lower() == "depth":
        from jostle.models.depth_segmenter import DepthSegmenter

        if not zoom:
            return DepthSegmenter()
    else:
        segmenter = NetworkSegmenter.load(model_folder(model, ["depth"]), zoom)
        if segmenter.can_zoom or not zoom:
            return segmenter
    raise InputError(f"{model} has no zoom-in stage")
