"""What a store holds, and whether all of it is intact."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from natsort import natsorted

from jostle.core.errors import StoreError
from jostle.core.progress import Progress, silent
from jostle.core.wording import counted
from jostle.models.starters import CARD, CONFIG, WEIGHTS
from jostle.storage.audits import audits
from jostle.storage.exclusions import exclusion
from jostle.storage.index import Summary
from jostle.storage.ledger import NAMELESS
from jostle.storage.run.control import RunControl
from jostle.storage.run.quarantine import quarantined_episodes
from jostle.storage.store import Store, skipping_damage
from jostle.storage.truth import read_truth
from jostle.storage.zarr import groups


def totals(summaries: Collection[Summary]) -> dict[str, int]:
    keys = ("frames", "pushes", "grasps", "successful_grasps")
    return {key: sum(getattr(summary, key) for summary in summaries) for key in keys}


def status(store: Store) -> dict[str, Any]:
    """Gather what `jostle status --json` prints."""
    names, summaries = groups.children(store.path / "episodes"), store.summaries().values()
    state, run = store.models.state(), RunControl(store).record()
    return {
        "run": run and run.model_dump(mode="json", exclude={"robot_nodes"}),
        "episodes": len(names),
        "labeled_episodes": sum(bool(store.label_versions(name)) for name in names),
        "validation_episodes": sum(summary.split == "validation" for summary in summaries),
        **totals(summaries),
        "excluded": natsorted(store.excluded()),
        "set_aside": quarantined_episodes(store),
        "current_model": state.current.name,
        "best_models": {network: model.name for network, model in state.best.items()},
        "models": [
            {
                "name": model.name,
                "network": model.network,
                "promoted": model.promoted,
                "rolled_back": model.name in state.rolled_back,
                "discarded": store.models.is_discarded(model.name),
                "verdict": model.verdict and model.verdict.model_dump(mode="json"),
            }
            for model in store.models.records()
        ],
    }


def verify(store: Store, progress: Progress = silent) -> list[str]:
    """Read everything, and return a line for each thing that is damaged or gone."""
    reads: list[Callable[[], object]] = []
    for name in sorted(store.names_taken()):
        reads += [partial(store.read_frames, name), partial(read_truth, store, name)]
        reads += [partial(store.read_labels, name, v) for v in store.label_versions(name)]
    for name in groups.children(store.path / "models"):
        weights = [] if store.models.is_discarded(name) else [WEIGHTS]
        reads += [partial(store.models.checked, name, [file]) for file in (*weights, CONFIG, CARD)]
    reads += [partial(exclusion, store, name) for name in store.excluded()]
    reads += [store.models.choices, partial(audits, store)]
    problems: dict[str, None] = {}
    for done, read in enumerate(reads, start=1):
        try:
            read()
        except StoreError as error:
            problems[str(error)] = None
        progress("verifying", done / len(reads))
    return [*problems, *_deleted(store)]


def _deleted(store: Store) -> Iterator[str]:
    """Name the deleted groups, but for those that follow from an episode's being gone."""
    missing, taken = store.ledger.missing(), store.names_taken()
    gone = {entry[-1] for entry in missing if entry[0] == "episodes"}
    for part, *rest in missing:
        name = next(iter(rest), None)
        if part == "labels" and name in gone:
            continue
        if part != NAMELESS and not (part == "episodes" and name in taken):
            yield f"{store.path.joinpath(part, *rest)}: deleted"
    if count := sum(entry[0] == NAMELESS for entry in missing):
        yield f"{store.path / 'episodes'}: {counted(count, 'episode')} deleted, by their numbering"


def was_simulated(store: Store) -> bool | None:
    """Tell whether the newest episode that a robot collected was simulated. None if none was."""
    for name, summary in reversed(store.summaries().items()):
        with skipping_damage():
            if summary.by_robot:
                return store.record(name).source == "simulated"
    return None
