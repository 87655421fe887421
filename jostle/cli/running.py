"""Commands that move the robot."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from jostle.cli.confirming import confirm_motion
from jostle.cli.display import Display
from jostle.cli.options import (
    AllowMotion,
    ConfigFile,
    DryRun,
    Episodes,
    Hours,
    Overrides,
    StorePath,
    load_settings,
)
from jostle.core.errors import InputError, JostleError

if TYPE_CHECKING:
    from jostle.storage.store import Store
    from jostle.workflow.config import Config
    from jostle.workflow.supervisor.messages import Job
    from jostle.workflow.supervisor.watchdog import SupervisedRun

_DEMO_EPISODES_AFTER = 1
_DEMO_PILES = 24


def run(
    store: StorePath,
    episodes: Episodes = None,
    hours: Hours = None,
    dry_run: DryRun = False,
    allow_motion: AllowMotion = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Collect, label and fine-tune on Ray. Run again, it resumes.

    With neither --episodes nor --hours, it goes on until it is stopped.
    """
    settings = load_settings(config, overrides)
    if dry_run:
        return _dry_run(store, settings)
    opened, job = _prepare(store, settings, episodes, hours, allow_motion)
    return _report(opened, _supervise(opened, job))


def demo(store: StorePath, config: ConfigFile = None, overrides: Overrides = None) -> None:
    """One turn of the loop in simulation, scored against the simulator's truth."""
    from jostle.vision.metrics import mean_scores

    if (settings := load_settings(config, overrides)).collector.arm:
        raise InputError("collector.arm: the demo is simulated; `jostle run` drives a real arm")
    opened, job = _prepare(store, settings)
    if opened.episodes():
        raise InputError(f"{store}: the demo needs a new store; `jostle run` goes on with this one")
    first = job.config.run.finetune_every
    ran = _supervise(opened, job := replace(job, episodes=first, takes_jobs=False))
    if ran.record.cause == "finished" and not ran.problems:
        again = _supervise(opened, replace(job, episodes=first + _DEMO_EPISODES_AFTER))
        ran = replace(again, first_episode=ran.first_episode, first_model=ran.first_model)
    _report(opened, ran)

    from jostle.workflow.true_scores import true_scores

    models = [model.name for model in opened.models.records()]
    with Display() as display:
        scores = true_scores(opened, models, job.config.collector, _DEMO_PILES, display)
    print(f"Against the simulator's truth, on {_DEMO_PILES} new piles:")
    for name in models:
        print(f"    {name:<10}  {mean_scores(scores[name])}")


def collect(
    store: StorePath,
    episodes: Episodes = None,
    hours: Hours = None,
    dry_run: DryRun = False,
    allow_motion: AllowMotion = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Only collect, with one robot and without Ray."""
    settings = load_settings(config, overrides)
    if dry_run:
        return _dry_run(store, settings)
    if settings.run.cells > 1:
        raise InputError("run.cells: `jostle collect` drives one cell; `jostle run` drives more")
    opened, job = _prepare(store, settings, episodes, hours, allow_motion)
    opened.save_config(job.config.as_yaml())
    return _report(opened, _supervise(opened, replace(job, on_ray=False)))


def _prepare(
    store: Path,
    settings: Config,
    episodes: int | None = None,
    hours: float | None = None,
    allow_motion: bool = False,
) -> tuple[Store, Job]:
    from jostle.storage.store import Store
    from jostle.workflow.supervisor.messages import Job

    if hours is not None and math.isnan(hours):
        raise InputError("--hours: give a number")
    _check_calibration(settings)
    _check_kind_of_store(store, settings)
    confirm_motion(settings.collector, allow_motion, "Nobody may be within its reach.")
    opened = Store.create(store)
    deadline = time.monotonic() + (math.inf if hours is None else 3600 * hours)
    return opened, Job(opened.path, settings, episodes, deadline, confirmed=True)


def _check_calibration(settings: Config) -> None:
    """Refuse an old calibration. Its age counts only here, so it cannot end a night once begun."""
    if (collector := settings.collector).arm:
        from jostle.collector.calibration.saved import Saved

        Saved.checked_age(collector)


def _check_kind_of_store(path: Path, settings: Config) -> None:
    """Keep real and simulated episodes apart, which a forgotten --config would mix."""
    from jostle.storage.inspection import was_simulated
    from jostle.storage.store import Store
    from jostle.storage.zarr import groups

    simulated = was_simulated(Store(path)) if groups.is_group(path) else None
    if simulated is not None and simulated == bool(settings.collector.arm):
        kinds = ("a simulated", "a real") if simulated else ("a real", "a simulated")
        raise InputError(
            f"{path}: its episodes are from {kinds[0]} cell, and these settings are of {kinds[1]} "
            "one; give that cell's --config, or another store"
        )


def _dry_run(store: Path, settings: Config) -> None:
    _check_calibration(settings)
    from PIL import Image

    from jostle.collector.cell.dry_run import dry_run
    from jostle.models.segmenter import NetworkSegmenter
    from jostle.storage.store import Store

    opened = Store.create(store)
    segmenter = NetworkSegmenter.load(opened.models.usable()[1], settings.collector.zoom)
    lines, picture = dry_run(settings.collector, segmenter)
    Image.fromarray(picture).save(file := opened.work / "dry-run.png")
    print("\n".join([*lines, f"Nothing has moved. Picture: {file}"]))


def _supervise(store: Store, job: Job) -> SupervisedRun:
    from jostle.workflow.supervisor.run import supervise

    with Display() as display:
        return supervise(store, job, display.show_run)


def _report(store: Store, ran: SupervisedRun) -> None:
    from jostle.workflow.supervisor.messages import TOLD_TO_STOP
    from jostle.workflow.supervisor.summary import run_lines

    cause, reason = ran.record.cause, ran.record.reason
    if cause not in ("bad_input", "store_refused"):
        print("\n".join(run_lines(store, ran)), flush=True)
    if ran.signal or reason == TOLD_TO_STOP.reason:
        print(f"Stopped: {reason}. The same command resumes.")
        raise typer.Exit(128 + ran.signal if ran.signal else 0)
    if cause not in ("finished", "time_up"):
        raise JostleError(reason)
    if ran.problems:
        more = len(ran.problems) - 1
        raise JostleError(ran.problems[0] + f" (and {more} more in the log)" * bool(more))
