"""What an operator asks first."""

import time
from dataclasses import dataclass
from typing import Literal

from jostle.core.wording import clock, counted, duration
from jostle.report.alerts import Alert
from jostle.report.audit import wording
from jostle.report.episodes import Row
from jostle.report.intervals import NEGLIGIBLE
from jostle.report.models import Models
from jostle.report.night import Night
from jostle.report.runs import SHORT_S
from jostle.storage.index import Summary
from jostle.storage.inspection import totals

Mood = Literal["good", "plain", "bad"]
_DAY_S = 86400
_NOT_TRUE = "The gate's points are not true accuracy, which takes an audit."


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    detail: str
    mood: Mood = "plain"


def did_it_run(night: Night) -> Answer:
    question = "Did it run all night?"
    if not night.runs:
        return Answer(question, "No run is on record", "The rest is of the whole store.")
    last, breaks = night.runs[-1], night.breaks
    paused = sum(run.paused_seconds for run in night.runs)
    worked = sum(run.seconds for run in night.runs) - paused
    faults, since = sum(run.fault_count for run in night.runs), time.time() - last.ended
    detail = (
        f"From {clock(night.began)} to {clock(last.ended)}"
        + f", in {len(night.runs)} runs" * (len(night.runs) > 1)
        + f", paused for {duration(paused)}" * bool(paused)
        + f". {counted(faults, 'fault') if faults else 'No faults'}."
        + f" Not counted: {counted(len(night.later), 'short run')} since." * bool(night.later)
    )
    if breaks:
        first = next((run for run in breaks if run.failed), breaks[0])
        again = " It was started again." * (first is not last)
        headline = f"No: it {'stopped' if first.failed else 'was stopped'} at {clock(first.ended)}"
        detail = f"Cause: {first.reason}.{again} {detail}"
        return Answer(question, headline, detail, "bad" if first.failed else "plain")
    if not last.is_going:
        detail = f"It ended because {last.reason}. {detail}"
    if since > _DAY_S:
        days = counted(int(since // _DAY_S), "day")
        return Answer(question, f"The last run ended {days} ago", detail)
    if night.is_past:
        return Answer(question, f"No: the last run ended {duration(since)} ago", detail)
    if stall := night.stall():
        return Answer(question, f"No: it collected nothing for {duration(stall[1])}", detail, "bad")
    if last.is_going:
        return Answer(question, f"It is still {last.reason}, after {duration(worked)}", detail)
    if paused > worked:
        return Answer(question, f"No: it was paused for {duration(paused)}", detail, "bad")
    if worked < SHORT_S:
        return Answer(question, f"No: it ran for only {duration(worked)}", detail)
    mood: Mood = "good" if night.rows else "plain"
    if night.was_stopped_in_the_morning(last):
        return Answer(question, f"Yes, until it was stopped at {clock(last.ended)}", detail, mood)
    if last.was_told_to_stop:
        return Answer(question, f"It was stopped after {duration(worked)}", detail)
    return Answer(question, f"It ran its course, for {duration(worked)}", detail, mood)


def how_much(night: Night, rows: list[Row]) -> Answer:
    counts = totals([Summary.of(row.record) for row in night.rows])
    labeled = sum(row.version is not None for row in night.rows)
    detail = (
        f"{labeled:,} labelled. {counts['pushes']:,} pushes, and {counts['successful_grasps']:,} "
        f"of {counted(counts['grasps'], 'grasp')} held. The store has "
        f"{counted(len(rows), 'episode')}, {sum(r.excluded is not None for r in rows):,} excluded."
    )
    headline = f"{counted(len(night.rows), 'episode')}, {counted(counts['frames'], 'frame')}"
    mood: Mood = "bad" if night.runs and not night.rows else "plain"
    return Answer("How much did it collect?", headline, detail, mood)


def is_it_better(models: Models) -> Answer:
    question, current, before = "Is the model better?", models.current, models.before
    if current.name == before.name:
        detail = f"The robot still uses {current.name}."
        if not models.candidates:
            if current.verdict:
                detail += f" On {clock(current.created)}, {current.outcome}. {_NOT_TRUE}"
            return Answer(question, "No new model was trained", detail)
        undone = "".join(f" {m.name} was undone by hand." for m in models.candidates if m.promoted)
        detail += f" {models.candidates[-1].outcome}.{undone} {_NOT_TRUE}"
        return Answer(question, "No: it is unchanged", detail)
    change, gated = f"{current.name} has replaced {before.name}.", _promotions(models)
    if (gain := models.true_gain(before.name)) and (audit := models.audit):
        frames, episodes = counted(len(audit.frames), "frame"), counted(audit.episodes, "episode")
        checked = f"{frames} of {episodes} that a person checked"
        checked += f"; {audit.unchanged} came back unchanged" * bool(audit.unchanged)
        if gain.verdict is None:
            found = f"The audit shows {gain.value:+.1f} points, on only {checked}."
            detail = f"{change} {found} {wording.more_needed(gain)} {gated}".strip()
            return Answer(question, "Too little evidence to say", detail)
        low, high = gain.value - gain.margin, gain.value + gain.margin
        detail = f"{change} The true gain is {low:+.1f} to {high:+.1f} (95%), on {checked}."
        if gain.verdict == "alike":
            return Answer(question, f"No: within {NEGLIGIBLE:g} point in an audit", detail)
        better = gain.verdict == "better"
        headline = f"{'Yes' if better else 'No'}: {gain.value:+.1f} points in an audit"
        return Answer(question, headline, detail, "good" if better else "bad")
    if not gated:
        return Answer(question, "Not known", f"{change} A model was chosen by hand.")
    return Answer(question, "Yes, by the gate's test", f"{change} {gated}", "good")


def _promotions(models: Models) -> str:
    """Say what the gate found, if a chain of promotions joins the old model and the new."""
    gains, name = [], models.current.name
    verdicts = {model.name: model.verdict for model in models.candidates if model.promoted}
    while name != models.before.name and (verdict := verdicts.pop(name, None)):
        gains.append(verdict.gain)
        name = verdict.against
    if name != models.before.name:
        return ""
    steps = " and ".join(f"{gain:+.1f}" for gain in reversed(gains))
    return f"The gate found {steps} points, from held-out episodes. {_NOT_TRUE}"


def what_needs_me(alerts: list[Alert]) -> Answer:
    question, urgent = "What needs me?", sum(alert.urgent for alert in alerts)
    others = f"{counted(len(alerts) - urgent, 'suggestion')} below." * (len(alerts) > urgent)
    if urgent:
        return Answer(question, counted(urgent, "thing"), f"See the list. {others}", "bad")
    return Answer(question, "Nothing", others, "good")
