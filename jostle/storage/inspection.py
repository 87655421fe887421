"""What a store holds, and whether all of it is intact."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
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
from jostle.storage.records import EpisodeRecord, LabelsRecord
from jostle.storage.run.control import RunControl
from jostle.storage.run.quarantine import quarantined_episodes
from jostle.storage.store import Store, skipping_damage
from jostle.storage.zarr import groups
from jostle.storage.zarr.arrays import read_image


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
    problems: dict[str, None] = {}
    done = 0

    def read_arrays(folder: Path, kind: type[EpisodeRecord | LabelsRecord]) -> None:
        arrays = groups.read_record(folder, kind).checksums
        for number, (key, checksums) in enumerate(arrays.items()):
            with _noting_damage(problems):
                for index in range(len(checksums)):
                    read_image(folder / key, checksums, index)
                    share = (number + index / len(checksums)) / len(arrays)
                    progress("verifying", (done + share) / len(reads))

    reads: list[Callable[[], object]] = []
    for name in sorted(store.names_taken()):
        reads.append(partial(read_arrays, store.episode_folder(name), EpisodeRecord))
        for version in store.label_versions(name):
            reads.append(partial(read_arrays, store.labels_folder(name, version), LabelsRecord))
    for name in groups.children(store.path / "models"):
        weights = [] if store.models.is_discarded(name) else [WEIGHTS]
        reads += [partial(store.models.checked, name, [file]) for file in (*weights, CONFIG, CARD)]
    reads += [partial(exclusion, store, name) for name in store.excluded()]
    reads += [store.models.choices, partial(audits, store)]
    for done, read in enumerate(reads):
        with _noting_damage(problems):
            read()
        progress("verifying", (done + 1) / len(reads))
    return [*problems, *_deleted(store)]


@contextmanager
def _noting_damage(problems: dict[str, None]) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        problems[str(error)] = None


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
