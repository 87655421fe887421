"""Which episodes a job trains on, and which it is judged on. Imports no torch."""

from jostle.core.errors import InputError
from jostle.storage.store import Store


def labeled_by_split(store: Store) -> tuple[list[str], list[str]]:
    """The labelled training episodes and the labelled held-out ones, oldest first."""
    records = store.intact_records(store.labeled())
    return (
        [name for name in records if records[name].split == "train"],
        [name for name in records if records[name].split == "validation"],
    )


def choose_episodes(store: Store) -> tuple[list[str], list[str]]:
    """As `labeled_by_split`, but neither may be empty."""
    training, validation = labeled_by_split(store)
    if not training or not validation:
        advice = "run `jostle label`" if store.unlabeled() else "collect or import more"
        raise InputError(
            f"{store.path}: fine-tuning needs 2 labelled episodes, one to train on and one held "
            f"out, and has {len(training)} and {len(validation)}; {advice}"
        )
    return training, validation
