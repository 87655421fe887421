"""Commands that move the robot."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jostle.cli.options import ConfigFile, Episodes, Overrides, StorePath
from jostle.core.errors import InputError, JostleError

if TYPE_CHECKING:
    from jostle.storage.store import Store
    from jostle.workflow.config import Config
    from jostle.workflow.loop import RunState

_DEMO_EPISODES_AFTER = 1
_DEMO_PILES = 24


def run(
    store: StorePath,
    episodes: Episodes = None,
    hours: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Collect, label and fine-tune on Ray. Run again, it resumes.

    With neither --episodes nor --hours, it goes on until Ctrl-C.
    """
    from jostle.cli.display import Display
    from jostle.workflow import loop

    opened, settings = _prepare(store, config, overrides)
    with Display() as display:
        state = loop.run(opened, settings, episodes, hours, display.show_run)
    _report(opened, settings, state)


def demo(store: StorePath, config: ConfigFile = None, overrides: Overrides = None) -> None:
    """One turn of the loop in simulation, scored against the simulator's truth."""
    from jostle.cli.display import Display
    from jostle.vision.measures import mean_scores
    from jostle.workflow import loop

    opened, settings = _prepare(store, config, overrides)
    if opened.episodes():
        raise InputError(f"{store}: the demo needs a new store; `jostle run` goes on with this one")
    with Display() as display:
        first = settings.run.finetune_every
        state = loop.run(opened, settings, first, None, display.show_run, jobs=False)
        if not (state.interrupted or state.problems):
            before = state
            goal = first + _DEMO_EPISODES_AFTER
            state = loop.run(opened, settings, goal, None, display.show_run, jobs=False)
            state.collected[:0], state.trained[:0] = before.collected, before.trained
    _report(opened, settings, state)

    from jostle.workflow.true_scores import true_scores

    models = [model.name for model in opened.models.records()]
    with Display() as display:
        scores = true_scores(opened, models, settings.collector, _DEMO_PILES, display)
    print(f"Against the simulator's truth, on {_DEMO_PILES} new piles:")
    for name in models:
        print(f"    {name:<10}  {mean_scores(scores[name])}")


def collect(
    store: StorePath,
    episodes: Episodes = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Only collect, without Ray. Without --episodes, it goes on until Ctrl-C."""
    from jostle.cli.display import Display

    opened, settings = _prepare(store, config, overrides)
    from jostle.collector.collect import Collector
    from jostle.collector.settings import EPISODES_A_PROCESS

    with Display() as display, Collector(opened, settings.collector) as collector:
        opened.save_config(settings.as_yaml())
        for _ in range(EPISODES_A_PROCESS):
            if episodes is not None and len(opened.episodes()) >= episodes:
                print(f"The store has {len(opened.episodes())} episodes.")
                return
            display.say(f"Collected {collector.collect(display)}")
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def _prepare(
    store: Path, config: Path | None, overrides: list[str] | None
) -> tuple["Store", "Config"]:
    from jostle.storage.store import Store
    from jostle.workflow.config import load_config

    settings = load_config(config, overrides or ())
    return Store.create(store), settings


def _report(store: "Store", settings: "Config", state: "RunState") -> None:
    from jostle.workflow.summary import run_lines

    print("\n".join(run_lines(store, settings, state)), flush=True)
    if state.interrupted:
        print("Stopped by Ctrl-C. `jostle run` on this store resumes.")
        raise typer.Exit(130)
    if state.problems:
        more = len(state.problems) - 1
        raise JostleError(state.problems[0] + f" (and {more} more in the log)" * bool(more))
