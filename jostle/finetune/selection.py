"""Which episodes a job trains on, and which it is judged on. Imports no torch."""

from jostle.core.errors import InputError
from jostle.storage.store import Store, split_of


def labeled_by_split(store: Store) -> tuple[list[str], list[str]]:
    """The episodes to train on and the held-out ones, oldest first."""
    return store.usable("train"), store.usable("validation")


def choose_episodes(store: Store) -> tuple[list[str], list[str]]:
    """As `labeled_by_split`, but neither may be empty."""
    training, validation = labeled_by_split(store)
    if not training or not validation:
        missing = (not training) + (not validation)
        advice = (
            "run `jostle label`" if store.unlabeled() else _more_needed(store, training, validation)
        )
        if store.excluded():
            advice += ", or undo a `jostle exclude`"
        raise InputError(
            f"{store.path}: fine-tuning needs 2 labelled episodes, one to train on and one held "
            f"out, and lacks {missing} (it has {len(training)} and {len(validation)}); {advice}"
        )
    return training, validation


def _more_needed(store: Store, training: list[str], validation: list[str]) -> str:
    lacking = {
        split for split, names in (("train", training), ("validation", validation)) if not names
    }
    first = number = store.next_number()
    while lacking:
        lacking.discard(split_of(number))
        number += 1
    return f"collect or import {number - first} more"
