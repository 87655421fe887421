"""Commands that make a cell ready."""

import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from jostle.cli.confirming import confirm_motion
from jostle.cli.display import Display
from jostle.cli.options import AllowMotion, AsJson, ConfigFile, Overrides, load_settings
from jostle.core.errors import InputError, JostleError


def calibrate(
    pages: Annotated[
        Path | None,
        typer.Option("--print", metavar="PDF", help="Only write the board and the tag, to print."),
    ] = None,
    tag: Annotated[
        bool, typer.Option("--tag", help="By one tag at a known place. Nothing moves.")
    ] = False,
    allow_motion: AllowMotion = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Find the camera's pose and the table's plane, by a board in the fingers.

    With no real arm in the settings, it rehearses in simulation and saves nothing.
    """
    if pages:
        from jostle.vision.markers import write_pages

        write_pages(pages)
        print(f"Wrote {pages}. Print it at 100%: page 1 is the board, and page 2 the tag.")
        return

    settings = load_settings(config, overrides).collector
    if not tag:
        confirm_motion(settings, allow_motion, "Clear the table, and have the board at hand.")
    from jostle.collector.calibration.command import calibrate, lines_about

    attended = settings.arm is not None and not allow_motion and sys.stdin.isatty()
    with Display() as display:
        asking = display.wait_for_enter if attended else None
        record = calibrate(settings, tag, asking, display)
    print(record.model_dump_json() if as_json else "\n".join(lines_about(record, settings)))


def doctor(
    store: Annotated[Path, typer.Argument(help="The store, or where it will be.")] = Path(),
    hours: Annotated[float, typer.Option(min=0, help="How long the run will last.")] = 14,
    as_json: AsJson = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Check the machine and the cell before a night. Nothing moves."""
    from jostle.workflow.doctor import examine

    if not math.isfinite(hours):
        raise InputError("--hours: give a number")
    findings = []
    for found in examine(load_settings(config, overrides), store, hours):
        findings.append(found)
        if not as_json:
            print(f"{'ok' if found.ok else 'FAIL':<5} {found.check:<12} {found.text}", flush=True)
    if as_json:
        print(json.dumps([asdict(found) for found in findings]))
    if failed := [found.check for found in findings if not found.ok]:
        raise JostleError(f"not ready: {', '.join(failed)}")
