"""`jostle cluster start` and `stop`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="A Ray head on this machine that outlives runs.", rich_markup_mode=None)


@app.command()
def start(
    store: Annotated[
        Path | None, typer.Argument(metavar="[STORE]", help="To name in the printed line.")
    ] = None,
) -> None:
    """Start it, on loopback and with a token, and print the line that submits a job to it."""
    from jostle.workflow import standing_head

    head, started = standing_head.start()
    print(f"The cluster {'has started' if started else 'was running'}. `jostle run` now uses it.")
    print("To fine-tune on it:" if store else "To fine-tune on it, with STORE's absolute path:")
    print(head.jobs.line(store.absolute() if store else "STORE"))


@app.command()
def stop() -> None:
    """Stop it, and any run or job on it. Other Ray processes are left alone."""
    from jostle.workflow import standing_head

    print("The cluster has stopped." if standing_head.stop() else "No cluster was running.")
