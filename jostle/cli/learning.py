"""Commands that label and train."""

from pathlib import Path
from typing import Annotated

import typer

from jostle.cli.options import ConfigFile, Overrides, StorePath


def label(
    store: StorePath,
    again: Annotated[
        bool, typer.Option("--again", help="Label everything, as new versions.")
    ] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label the episodes that have no labels."""
    from jostle.cli.display import Display
    from jostle.storage.store import Store
    from jostle.workflow.config import load_config

    settings, opened = load_config(config, overrides or ()), Store(store)
    if names := opened.episodes() if again else opened.unlabeled():
        from jostle.labeling.job import label_stored

        with Display() as display:
            label_stored(opened, names, settings.labeling, display)
    print(f"Labelled {len(names)} episodes.")


def finetune(
    store: StorePath,
    model: Annotated[str | None, typer.Option(help="Start from this, not the current one.")] = None,
    minutes: Annotated[float | None, typer.Option(help="How long to train.")] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a candidate on the store's labels, and promote it if it wins."""
    from jostle.cli.display import Display
    from jostle.finetune.selection import choose_episodes
    from jostle.storage.store import Store
    from jostle.workflow.config import load_config

    duration = [] if minutes is None else [f"finetune.minutes={minutes}"]
    settings, opened = load_config(config, [*(overrides or ()), *duration]), Store(store)
    choose_episodes(opened)
    from jostle.finetune import job
    from jostle.workflow.summary import model_lines

    with Display() as display:
        record = job.finetune(opened, settings.finetune, model, display)
    print("\n".join(model_lines(record)))
    print(f"Current model: {opened.models.folder(opened.models.current().name)}")


def pretrain(
    network: Annotated[str, typer.Argument(help="msmformer or xmem.")],
    out: Annotated[Path, typer.Argument(help="The model folder to make.")],
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a network from nothing on procedural scenes."""
    from jostle.cli.display import Display
    from jostle.workflow.config import load_config

    settings = load_config(config, overrides or ())
    from jostle.finetune import pretrain as pretraining

    with Display() as display:
        scores = pretraining.pretrain(network.lower(), out, settings.pretrain, display)
    print(f"Wrote {out}. On other synthetic scenes: {scores}")
