"""`jostle label`: label a store's episodes with its current model."""

from collections.abc import Sequence

from jostle.core.errors import StoreError
from jostle.core.progress import Progress, silent
from jostle.labeling.labeler import Labeler
from jostle.labeling.settings import LabelingSettings
from jostle.models.msmformer.segmenter import MSMFormerSegmenter
from jostle.models.starters import starter_folder
from jostle.models.xmem.propagator import load_xmem
from jostle.storage.store import Store


def label_stored(
    store: Store, names: Sequence[str], settings: LabelingSettings, progress: Progress = silent
) -> None:
    """Give each named episode a new label version. A damaged one does not hold up the rest."""
    model = store.models.current().name
    labeler = Labeler(
        MSMFormerSegmenter.load(store.models.folder(model)),
        load_xmem(settings.xmem or starter_folder("xmem")),
        settings,
    )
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
