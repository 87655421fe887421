"""The report's three charts, each as an SVG picture. None has text that a user chose."""

import io
from datetime import datetime
from itertools import pairwise

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jostle.core.wording import clock
from jostle.report.episodes import Row
from jostle.report.models import Models
from jostle.report.night import Night
from jostle.vision.measures import Scores

_BLUE, _GREEN, _AMBER, _RED, _GREY = "#1f66b3", "#1c7c4a", "#c77700", "#c22f2f", "#8a929c"
_MOST_MODELS = 16
_MOST_CHANGES = 50


def timeline(night: Night, models: Models) -> bytes | None:
    """Episodes so far, over the time of the night, with faults and models along it."""
    if not night.runs:
        return None
    axes = _axes("episodes")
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
    shape = "%H:%M:%S" if ended - began < 600 else "%H:%M" if ended - began < 86400 else "%a %H:%M"
    axes.xaxis.set_major_locator(dates.AutoDateLocator(zone, minticks=4, maxticks=10))
    axes.xaxis.set_major_formatter(dates.DateFormatter(shape, zone))
    axes.set_xlim(*_days([began, max([ended, began + 10, *made])]))
    axes.set_ylim(0, max(len(made), 1) * 1.05)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    return _svg(axes)


def scores(models: Models) -> bytes | None:
    """Each candidate beside its rival. Held-out episodes differ from one verdict to the next."""
    judged = [(m, m.verdict) for m in models.records if m.verdict and m.verdict.candidate]
    if not (judged := judged[-_MOST_MODELS:]):
        return None
    axes = _axes("agreement with its labels")
    for at, (model, verdict) in enumerate(judged):
        old, new = (Scores(**each).summary for each in (verdict.current, verdict.candidate))
        color, label = (_GREEN, "promoted") if model.promoted else (_AMBER, "refused")
        axes.plot([at - 0.15, at], [old, new], color=_GREY, lw=1)
        axes.plot(at - 0.15, old, "o", color=_GREY, mfc="white", label="the model then in use")
        axes.errorbar(at, new, verdict.noise, fmt="none", color=color, capsize=4)
        axes.plot(at, new, "D", color=color, label=f"candidate, {label}")
    axes.set_xticks(range(len(judged)), [f"{model.number:04d}" for model, _ in judged])
    axes.set(xlabel="model", xlim=(-0.5, len(judged) - 0.5))
    axes.set_ylim(top=min(axes.get_ylim()[1], 100.5))
    return _svg(axes)


def grasps(rows: list[Row]) -> bytes | None:
    """Over the whole store, in the order of the grasps, so that days leave no gaps."""
    tries = [
        (action.success, action.time or row.record.created, action.model or row.record.model)
        for row in rows
        for action in row.record.actions
        if action.kind == "grasp" and row.record.model
    ]
    if not tries:
        return None
    held, times, used = zip(*tries, strict=True)
    window, axes = int(np.clip(len(held) // 8, 10, 200)), _axes("grasps that held")
    ends, sums = np.arange(1, len(held) + 1), np.cumsum([0, *held])
    starts = np.maximum(ends - window, 0)
    shares, first = (sums[ends] - sums[starts]) / (ends - starts), min(window, len(held)) - 1
    style, label = "-" if len(held) > window else "o", f"of the last {first + 1}"
    axes.plot(ends[first:], shares[first:], style, color=_BLUE, lw=2, label=label, clip_on=False)
    changes = [at for at, (old, new) in enumerate(pairwise(used), start=1) if old != new]
    for at in changes[-_MOST_CHANGES:]:
        axes.axvline(at + 0.5, color=_GREEN, lw=1, ls="--", label="the robot took up another model")
    marks = np.unique(np.linspace(1, len(held), 6).round().astype(int))
    axes.set_xticks(marks, [f"grasp {at:,}\n{clock(times[at - 1])}" for at in marks])
    axes.set(xlim=(0.5, len(held) + 0.5), ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    return _svg(axes)


def _days(seconds: list[float]) -> list[float]:
    """Matplotlib's time."""
    return [each / 86400 for each in seconds]


def _axes(label: str) -> Axes:
    axes = Figure(figsize=(12.5, 2.9), layout="constrained").subplots()
    axes.set_ylabel(label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    return axes


def _svg(axes: Axes) -> bytes:
    handles, labels = axes.get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    axes.legend(
        once.values(), once, loc="lower left", bbox_to_anchor=(0, 1), ncols=7, frameon=False
    )
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
