"""What a user may write for a model: a name, a model folder, or a store."""

from pathlib import Path

from jostle.core.errors import InputError
from jostle.core.segmenter import Segmenter
from jostle.models.starters import CONFIG, starter_folder
from jostle.storage import groups
from jostle.storage.store import Store


def model_folder(choice: str, store: Store | None = None) -> Path:
    """`msmformer` is the shipped starter, and a store stands for its current model.

    Given a store, the name of any of its models is a choice too.
    """
    path = Path(choice)
    names = [record.name for record in store.models.records()] if store else []
    if choice.lower() == "msmformer":
        return starter_folder("msmformer")
    if store and choice in names:
        return store.models.folder(choice)
    if (path / CONFIG).is_file():
        return path
    if (path / groups.METADATA).is_file():
        models = Store(path).models
        return models.folder(models.current().name)
    known = ", ".join([*names, "msmformer"] if store else ["depth", "msmformer"])
    raise InputError(f"{choice!r} is no model: give {known}, a model folder or a store")


def load_segmenter(choice: str) -> Segmenter:
    """`depth`, or anything that `model_folder` takes."""
    if choice.lower() == "depth":
        from jostle.models.depth_segmenter import DepthSegmenter

        return DepthSegmenter()
    folder = model_folder(choice)
    from jostle.models.msmformer.segmenter import MSMFormerSegmenter

    return MSMFormerSegmenter.load(folder)
