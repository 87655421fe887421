"""The report's three charts, as SVG that goes into the page and takes its colours.

None has text that a user chose, so the page need not escape them.
"""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import dates, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jostle.core.wording import clock
from jostle.report.episodes import Row
from jostle.report.models import Models
from jostle.report.night import Night
from jostle.vision.metrics import Scores

_BLUE, _GREEN, _AMBER, _RED, _GREY = "#1f66b3", "#1c7c4a", "#c77700", "#c22f2f", "#8a929c"
_INK, _PAPER = "#1b2027", "#ffffff"
_VARIABLES = {
    **{_BLUE: "blue", _GREEN: "good", _AMBER: "amber", _RED: "bad", _GREY: "plain"},
    **{_INK: "ink", _PAPER: "paper"},
}
"""These are the colours' names in page.css, which has a dark one for each."""
_STYLE: dict[Any, str] = {
    "svg.fonttype": "none",
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
}
_MAX_CHANGES = 50


@dataclass(frozen=True)
class ChartSize:
    inches: tuple[float, float]
    legend_columns: int
    ticks: int
    """This many labels of five characters fit side by side along the bottom."""


_SIZES = {
    "wide": ChartSize((12.5, 2.9), 7, 16),
    "medium": ChartSize((7, 2.9), 4, 10),
    "narrow": ChartSize((3.6, 3.1), 2, 5),
}
"""Text shrinks with its chart, so each is drawn for each width of screen. page.css shows one."""


def at_each_size(chart: Callable[[ChartSize], Axes | None]) -> dict[str, str]:
    """Return the chart's SVG for each width of screen, or nothing if there is nothing to draw."""
    with rc_context(_STYLE):
        return {name: _svg(axes, size) for name, size in _SIZES.items() if (axes := chart(size))}


def timeline(night: Night, models: Models, size: ChartSize) -> Axes | None:
    """Plot the episodes so far over the time of the night, with faults and models along it."""
    if not night.runs:
        return None
    axes = _axes("episodes", size)
    began, ended = night.began, max(run.ended for run in night.runs)
    made = sorted(row.record.created for row in night.rows)
    for run in night.runs:
        axes.axvspan(*_days([run.began, run.ended]), color=_BLUE, alpha=0.07, lw=0, label="running")
        for pause in run.pauses:
            axes.axvspan(*_days(list(pause)), color=_GREY, alpha=0.35, lw=0, label="paused")
    counts = [0, *range(1, len(made) + 1), len(made)]
    axes.step(_days([began, *made, max([ended, *made])]), counts, where="post", color=_BLUE, lw=2)
    trained = [model for model in models.candidates if model.created <= ended]
    for label, marker, color, times in (
        ("fault, tried again", "v", _AMBER, [f.time for f in night.faults if f.kind == "fault"]),
        ("given up", "X", _RED, [f.time for f in night.faults if f.kind == "problem"]),
        ("run stopped", "s", _RED, [run.ended for run in night.runs if run.failed]),
        ("model promoted", "D", _GREEN, [m.created for m in trained if m.promoted]),
        ("model refused", "D", _GREY, [m.created for m in trained if not m.promoted]),
    ):
        if times:
            # Marks that would lie on one another are drawn once.
            step = max(ended - began, 1) / 1000
            times = list({round(each / step): each for each in times}.values())
            heights = np.searchsorted(made, times, side="right")
            axes.plot(_days(times), heights, marker, color=color, label=label, clip_on=False)
    zone = datetime.fromtimestamp(began).astimezone().tzinfo
    shape = "%H:%M:%S" if ended - began < 600 else "%H:%M" if ended - began < 86400 else "%a\n%H:%M"
    max_ticks = size.ticks if ended - began >= 600 else size.ticks * 4 // 5
    locator = dates.AutoDateLocator(zone, minticks=2, maxticks=max_ticks)
    # Its own longest steps are too short for so few ticks.
    locator.intervald[dates.SECONDLY].append(60)
    locator.intervald[dates.DAILY].append(31)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.DateFormatter(shape, zone))
    axes.set_xlim(*_days([began, max([ended, began + 10, *made])]))
    axes.set_ylim(0, max(len(made), 1) * 1.05)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    return axes


def scores(models: Models, size: ChartSize) -> Axes | None:
    """Plot each candidate beside its rival. Held-out episodes differ between verdicts."""
    judged = [(m, m.verdict) for m in models.records if m.verdict and m.verdict.candidate]
    if not (judged := judged[-size.ticks :]):
        return None
    axes = _axes("the gate's score", size)
    for at, (model, verdict) in enumerate(judged):
        old, new = (Scores(**each).summary for each in (verdict.current, verdict.candidate))
        color, label = (_GREEN, "promoted") if model.promoted else (_AMBER, "refused")
        axes.plot([at - 0.15, at], [old, new], color=_GREY, lw=1)
        axes.plot(at - 0.15, old, "o", color=_GREY, mfc=_PAPER, label="then in use")
        axes.errorbar(at, new, verdict.noise, fmt="none", color=color, capsize=4)
        axes.plot(at, new, "D", color=color, label=label)
    axes.set_xticks(range(len(judged)), [f"{model.number:04d}" for model, _ in judged])
    axes.set(xlabel="model", xlim=(-0.5, len(judged) - 0.5))
    axes.set_ylim(top=min(axes.get_ylim()[1], 100.5))
    return axes


def grasps(rows: list[Row], size: ChartSize) -> Axes | None:
    """Plot the share of the store's grasps that held, in order, so that days leave no gaps."""
    tries = [
        (action.success, action.time or row.record.created, action.model or row.record.model)
        for row in rows
        for action in row.record.actions
        if action.kind == "grasp" and row.record.model
    ]
    if not tries:
        return None
    held, times, used = zip(*tries, strict=True)
    window, axes = int(np.clip(len(held) // 8, 10, 200)), _axes("grasps that held", size)
    ends, sums = np.arange(1, len(held) + 1), np.cumsum([0, *held])
    starts = np.maximum(ends - window, 0)
    shares, first = (sums[ends] - sums[starts]) / (ends - starts), min(window, len(held)) - 1
    style, label = "-" if len(held) > window else "o", f"of the last {first + 1}"
    axes.plot(ends[first:], shares[first:], style, color=_BLUE, lw=2, label=label, clip_on=False)
    changes = [at for at, (old, new) in enumerate(pairwise(used), start=1) if old != new]
    for at in changes[-_MAX_CHANGES:]:
        axes.axvline(at + 0.5, color=_GREEN, lw=1, ls="--", label="another model")
    # Evenly spaced, and off the ends, so that the labels have room on both sides.
    step = math.ceil(len(held) / (size.ticks // 2))
    marks = range(math.ceil(step / 2), len(held) + 1 - step // 3, step)
    when = ("\n".join(clock(times[at - 1]).rsplit(" ", 1)) for at in marks)
    axes.set_xticks(marks, [f"grasp {at:,}\n{text}" for at, text in zip(marks, when, strict=True)])
    axes.set(xlim=(0.5, len(held) + 0.5), ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return axes


def _days(seconds: list[float]) -> list[float]:
    """Convert Unix times to Matplotlib's days."""
    return [each / 86400 for each in seconds]


def _axes(label: str, size: ChartSize) -> Axes:
    axes = Figure(figsize=size.inches, layout="constrained").subplots()
    axes.set_ylabel(label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=_GREY, alpha=0.25)
    return axes


def _svg(axes: Axes, size: ChartSize) -> str:
    handles, labels = axes.get_legend_handles_labels()
    once, figure = dict(zip(labels, handles, strict=True)), axes.figure
    assert isinstance(figure, Figure)
    figure.legend(
        once.values(),
        once,
        loc="outside upper left",
        ncols=size.legend_columns,
        frameon=False,
        columnspacing=1,
        handlelength=1.2,
    )
    figure.savefig(file := io.StringIO(), format="svg", transparent=True, metadata={"Date": None})
    # The prologue has no place in a page, and the style sheet would apply to all of it.
    svg = re.sub(r"^.*?(?=<svg)|<(metadata|style)\b.*?</\1>", "", file.getvalue(), flags=re.DOTALL)
    return re.sub("|".join(_VARIABLES), lambda color: f"var(--{_VARIABLES[color[0]]})", svg)
