"""`jostle label`: label a store's episodes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from jostle.core.errors import JostleError
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.models.depth_segmenter import DepthSegmenter
from jostle.storage.screening import announce, labels_if_faulty, with_skipped_checks
from jostle.storage.store import Store

_log = logging.getLogger(__name__)


def label_stored(
    store: Store,
    names: Sequence[str],
    settings: LabelingSettings,
    progress: Progress = silent,
    say: Callable[[str], None] = _log.debug,
) -> None:
    """Give each named episode a new label version. One that fails does not hold up the rest.

    `say` hears of each episode in which nothing can be trusted.
    """
    model, segmenter = _detector(store, settings)
    labeler = load_labeler(segmenter, settings)
    failures = []
    for done, name in enumerate(names):
        progress(f"labelling {name}", done / len(names))
        try:
            if faulty := labels_if_faulty(store, name, settings.skip_checks):
                labels = faulty.stream()
            else:
                episode = store.read_episode(name)
                frames = with_skipped_checks(episode.frames, settings.skip_checks)
                labels = labeler.stream(replace(episode, frames=frames))
        except JostleError as error:
            failures.append(error)
        except Exception as error:
            _log.info("Labelling %s", name, exc_info=True)
            failures.append(JostleError(f"{name}: the labeller failed with {error!r}"))
        else:
            store.add_labels(name, labels, model, settings.model_dump(mode="json"))
            announce(name, labels.fault, say)
    if failures:
        raise failures[0]


def _detector(store: Store, settings: LabelingSettings) -> tuple[str, Segmenter]:
    """The segmenter, and the name that a label version records for it."""
    if settings.detector == "depth":
        return "depth", DepthSegmenter()
    from jostle.models.segmenter import NetworkSegmenter

    name, folder = store.models.usable()
    return name, NetworkSegmenter.load(folder, settings.zoom)
