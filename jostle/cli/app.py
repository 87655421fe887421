"""The `jostle` command. Commands import what they need when they run, so `--help` is quick."""

import sys
from importlib import metadata
from typing import NoReturn

import typer

from jostle.cli import cell, cluster, data, grasping, learning, reporting, run_control, running
from jostle.core.errors import JostleError

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(running.run, running.demo, running.collect),
    *(cell.calibrate, cell.doctor),
    *(run_control.pause, run_control.resume, run_control.stop),
    *(data.import_, learning.label, learning.finetune, learning.pretrain),
    *(learning.use, learning.rollback, learning.export_model),
    *(reporting.report, reporting.exclude, reporting.audit),
    *(data.segment, grasping.grasp, data.evaluate, data.export, data.status, data.verify),
):
    app.command(command.__name__.rstrip("_").replace("_", "-"))(command)
app.add_typer(cluster.app, name="cluster")


def _print_version(wanted: bool) -> None:
    if wanted:
        print("jostle", metadata.version("jostle"))
        raise typer.Exit


@app.callback()
def _options(
    _: bool = typer.Option(False, "--version", callback=_print_version, help="Show the version."),
) -> None:
    """A robot pushes and grasps the objects on its table, and teaches itself to see them."""


def main(arguments: list[str] | None = None) -> NoReturn:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        sys.exit(app(arguments or ["--help"], prog_name="jostle", standalone_mode=False) or 0)
    except JostleError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)


def _fail(message: str, status: int) -> NoReturn:
    print("jostle:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
