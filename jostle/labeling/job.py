"""`jostle label`: label a store's episodes."""

from collections.abc import Sequence

from jostle.core.errors import StoreError
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.labeling.parts import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.models.depth_segmenter import DepthSegmenter
from jostle.storage.store import Store


def label_stored(
    store: Store, names: Sequence[str], settings: LabelingSettings, progress: Progress = silent
) -> None:
    """Give each named episode a new label version. A damaged one does not hold up the rest."""
    model, segmenter = _detector(store, settings)
    labeler = load_labeler(segmenter, settings)
    damaged = []
    for done, name in enumerate(names):
        progress(f"labelling {name}", done / len(names))
        try:
            episode = store.read_episode(name)
        except StoreError as error:
            damaged.append(error)
            continue
        store.add_labels(name, labeler.label(episode), model, settings.model_dump(mode="json"))
    if damaged:
        raise damaged[0]


def _detector(store: Store, settings: LabelingSettings) -> tuple[str, Segmenter]:
    """The segmenter, and the name that a label version records for it."""
    if settings.detector == "depth":
        return "depth", DepthSegmenter()
    from jostle.models.segmenter import NetworkSegmenter

    name = store.models.current().name
    return name, NetworkSegmenter.load(store.models.folder(name), settings.zoom)
