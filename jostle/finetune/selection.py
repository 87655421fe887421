"""Which episodes a job trains on, and which it is judged on. Imports no torch."""

from jostle.core.errors import InputError
from jostle.storage.store import Store, split_of


def labeled_by_split(store: Store) -> tuple[list[str], list[str]]:
    """List the episodes to train on and the held-out ones, oldest first."""
    return store.usable("train"), store.usable("validation")


def choose_episodes(store: Store) -> tuple[list[str], list[str]]:
    """List the training and held-out episodes, or raise an `InputError` if either is lacking."""
    training, validation = labeled_by_split(store)
    if not training or not validation:
        splits = {"train": training, "validation": validation}
        lacking = {split for split, names in splits.items() if not names}
        advice = "run `jostle label`" if store.unlabeled() else _more_needed(store, lacking)
        has = f"it has {len(training)} and {len(validation)}"
        if store.excluded():
            advice += ", or undo a `jostle exclude`"
        raise InputError(
            f"{store.path}: fine-tuning needs 2 labelled episodes, one to train on and one held "
            f"out, and lacks {len(lacking)} ({has}); {advice}"
        )
    return training, validation


def _more_needed(store: Store, lacking: set[str]) -> str:
    first = number = store.next_number()
    while lacking:
        lacking = lacking - {split_of(number)}
        number += 1
    return f"collect or import {number - first} more"
