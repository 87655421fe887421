"""What a store holds, and whether all of it is intact."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jostle.core.errors import StoreError
from jostle.core.progress import Progress, silent
from jostle.storage import groups
from jostle.storage.records import EpisodeRecord
from jostle.storage.store import Store
from jostle.storage.truth import read_truth


def count_actions(records: list[EpisodeRecord]) -> dict[str, int]:
    actions = [action for record in records for action in record.actions]
    grasps = [action for action in actions if action.kind == "grasp"]
    return {
        "frames": sum(len(record.frame_names) for record in records),
        "pushes": len(actions) - len(grasps),
        "grasps": len(grasps),
        "successful_grasps": sum(grasp.success for grasp in grasps),
    }


def status(store: Store) -> dict[str, Any]:
    """What `jostle status --json` prints."""
    names = store.episodes()
    records = [store.record(name) for name in names]
    standing = store.models.standing()
    return {
        "episodes": len(records),
        "labeled_episodes": sum(bool(store.label_versions(name)) for name in names),
        "validation_episodes": sum(record.split == "validation" for record in records),
        **count_actions(records),
        "current_model": standing.current.name,
        "best_models": {network: model.name for network, model in standing.best.items()},
        "models": [
            {
                "name": model.name,
                "network": model.network,
                "promoted": model.promoted,
                "rolled_back": model.name in standing.rolled_back,
                "verdict": model.verdict and model.verdict.model_dump(mode="json"),
            }
            for model in store.models.records()
        ],
    }


def verify(store: Store, progress: Progress = silent) -> list[str]:
    """Read everything, and return a line for each thing that is damaged."""
    reads: list[Callable[[], object]] = []
    for name in sorted(store.names_taken()):
        reads += [partial(store.read_frames, name), partial(read_truth, store, name)]
        reads += [partial(store.read_labels, name, v) for v in store.label_versions(name)]
    reads += [partial(store.models.folder, name) for name in groups.children(store.path / "models")]
    reads.append(store.models.choices)
    problems: dict[str, None] = {}
    for done, read in enumerate(reads, start=1):
        try:
            read()
        except StoreError as error:
            problems[str(error)] = None
        progress("verifying", done / len(reads))
    return list(problems)
