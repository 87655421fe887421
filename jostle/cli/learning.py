"""Commands that label episodes, and train and choose models."""

import shlex
import socket
from pathlib import Path
from typing import Annotated

import typer

from jostle.cli.display import Display
from jostle.cli.options import ConfigFile, Overrides, StorePath, load_settings, open_store
from jostle.core.errors import InputError
from jostle.core.wording import counted


def label(
    store: StorePath,
    again: Annotated[
        bool, typer.Option("--again", help="Label everything, as new versions.")
    ] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label the episodes that have no labels."""
    from jostle.storage.screening import screen_old_labels

    settings, opened = load_settings(config, overrides), open_store(store)
    if names := opened.episodes() if again else opened.unlabeled():
        from jostle.labeling.job import label_stored
        from jostle.storage.run.quarantine import quarantined_episodes

        # Quarantined episodes come last, since they may crash this process too.
        names.sort(key=quarantined_episodes(opened).__contains__)
        with Display() as display:
            label_stored(opened, names, settings.labeling, display, display.say)
    with Display() as display:
        screen_old_labels(opened, display, settings.labeling.skip_checks)
    print(f"Labelled {counted(len(names), 'episode')}.")


def finetune(
    store: StorePath,
    model: Annotated[str | None, typer.Option(help="Start from this, not the current one.")] = None,
    minutes: Annotated[float | None, typer.Option(help="How long to train.")] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a candidate on the store's labels, and promote it if it wins."""
    from jostle.finetune.selection import choose_episodes
    from jostle.storage.run.control import RunControl
    from jostle.workflow.cluster.ray_train import launcher

    duration = [] if minutes is None else [f"finetune.minutes={minutes}"]
    _check_path_in_job(store, must_exist=True)
    opened = open_store(store)
    opened.work.mkdir(exist_ok=True)
    settings = load_settings(config, [*(overrides or ()), *duration]).finetune
    choose_episodes(opened)
    run = RunControl(opened).record()
    with (
        launcher(settings, opened.work, run.robot_nodes if run else ()) as launch,
        Display() as display,
    ):
        from jostle.finetune import job
        from jostle.workflow.supervisor.summary import model_lines

        display.say(f"Curves: tensorboard --logdir {shlex.quote(str(opened.work / 'curves'))}")
        record = job.finetune(opened, settings, model, display, launch)
    print("\n".join(model_lines(record)))
    print(f"Current model: {opened.models.folder(opened.models.current().name)}")


def _check_path_in_job(path: Path, must_exist: bool) -> None:
    """Refuse a path that a job cannot use: it runs on the head, in a folder of Ray's."""
    from jostle.workflow.cluster.session import in_ray_job

    if in_ray_job() and not path.is_absolute():
        raise InputError(f"{path}: under `ray job submit`, give an absolute path")
    if in_ray_job() and must_exist and not path.exists():
        raise InputError(f"{path}: the node {socket.gethostname()} cannot see this store")


def pretrain(
    network: Annotated[
        str, typer.Argument(help="msmformer, maskrcnn, ucn, shapes, xmem or labeler.")
    ],
    out: Annotated[Path, typer.Argument(help="The model folder to make.")],
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a new network on procedural scenes."""
    from jostle.workflow.cluster.ray_train import launcher

    settings = load_settings(config, overrides).pretrain
    _check_path_in_job(out, must_exist=False)
    if network.lower() == "labeler":
        from jostle.finetune.judges.pretrain import pretrain_judges

        with Display() as display:
            pretrain_judges(out.absolute(), settings, display)
        print(f"Wrote {out}. Use it with --set labeling.judges={shlex.quote(str(out))}")
        return
    out.mkdir(parents=True, exist_ok=True)
    with launcher(settings, out.absolute()) as launch, Display() as display:
        from jostle.finetune import pretrain as pretraining

        scores = pretraining.pretrain(network.lower(), out, settings, display, launch)
    summary = f"weighted F {scores['all']:.3f}" if isinstance(scores, dict) else scores
    print(f"Wrote {out}. On other synthetic scenes: {summary}")


def export_model(
    model: Annotated[str, typer.Argument(help="msmformer, maskrcnn, a model folder or a store.")],
    out: Annotated[Path, typer.Argument(help="The .onnx file to write.")],
) -> None:
    """Write a model as one ONNX graph, from a frame to its labels."""
    from jostle.storage.models import exporting

    exporting.export_model(model, out)
    print(f"Wrote {out}")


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
    record = opened.models.state().best.get(model.lower()) or stored_model(model, opened)
    opened.models.use(record.name)
    print(f"Current model: {opened.models.folder(record.name)}")


def rollback(store: StorePath) -> None:
    """Go back to the model that was current before."""
    models = open_store(store).models
    print(f"Rolled back {models.rollback().name}.")
    print(f"Current model: {models.folder(models.current().name)}")
