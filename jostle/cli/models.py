"""Commands that choose a store's model by hand."""

from typing import Annotated

import typer

from jostle.cli.options import StorePath, open_store


def use(
    store: StorePath,
    model: Annotated[
        str,
        typer.Argument(
            help="One of the store's models, a network (the store's best of it), a model folder "
            "or another store."
        ),
    ],
) -> None:
    """Make a model the current one. A running robot takes it up at its next episode."""
    from jostle.storage.models.loading import stored_model

    opened = open_store(store)
    record = opened.models.standing().best.get(model.lower()) or stored_model(model, opened)
    opened.models.use(record.name)
    print(f"Current model: {opened.models.folder(record.name)}")


def rollback(store: StorePath) -> None:
    """Go back to the model that was current before."""
    models = open_store(store).models
    print(f"Rolled back {models.rollback().name}.")
    print(f"Current model: {models.folder(models.current().name)}")
