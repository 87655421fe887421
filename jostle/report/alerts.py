"""What a person should see to, each with the command that does it."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jostle.core.errors import StoreError
from jostle.core.wording import clock, counted, duration
from jostle.report.audit import wording
from jostle.report.audit.sample import MANIFEST, usual_folder
from jostle.report.episodes import VERY_DOUBTFUL, Row
from jostle.report.intervals import MIN_EPISODES, Proportion
from jostle.report.models import Models
from jostle.report.night import Night
from jostle.storage.audits import audits
from jostle.storage.disk_space import fullest_disk
from jostle.storage.exclusions import trained_on
from jostle.storage.run.quarantine import quarantined_episodes
from jostle.storage.store import Store
from jostle.storage.zarr import groups

_LITTLE_ROOM_GB = 5
_GRASPS_COMPARED, _GRASP_DROP = 30, 0.25
_OFTEN = 10
_MAX_NAMED = 5


@dataclass(frozen=True)
class Alert:
    text: str
    command: str | None = None
    urgent: bool = True
    """An alert that is not urgent is only a suggestion."""


def find_alerts(
    store: Store, night: Night, rows: list[Row], damaged: dict[str, str], models: Models
) -> list[Alert]:
    alerts = [
        *_of_the_runs(store, night),
        *_of_the_episodes(store, night, rows, damaged),
        *_of_the_models(store, models),
    ]
    return sorted(alerts, key=lambda alert: not alert.urgent)


def command(verb: str, store: Store, *more: str) -> str:
    return shlex.join(["jostle", verb, str(store.path), *more])


def _of_the_runs(store: Store, night: Night) -> Iterator[Alert]:
    stops = [run for run in night.breaks if run.failed]
    for newest in night.all_runs[-1:]:
        if newest.failed and newest not in stops:
            stops.append(newest)  # It spoiled no night, but it may spoil the next.
    for run in stops:
        yield Alert(f"The run stopped at {clock(run.ended)}: {run.reason}.")
    for last in night.runs[-1:]:
        if (newest := night.all_runs[-1]).is_going and newest.reason == "paused":
            yield Alert("The run is paused.", command("resume", store))
        elif last.paused_seconds > last.seconds / 2:
            yield Alert(f"The run was paused for {duration(last.paused_seconds)}.")
        elif last.cause and not last.failed and not night.rows:
            yield Alert(f"Nothing was collected. The run ended because {last.reason}.")
    reasons = [run.reason for run in night.runs if run.failed]
    given_up = [
        fault.text
        for fault in night.faults
        if fault.kind == "problem"
        and " is set aside" not in fault.text
        and not any(reason in fault.text for reason in reasons)
    ]
    yield from (Alert(f"{text}.") for text in list(dict.fromkeys(given_up))[-_MAX_NAMED:])
    notices = [notice for run in night.runs for notice in run.notices]
    yield from (Alert(f"{clock(each.time)}. {each.text}.") for each in notices[-_MAX_NAMED:])
    if (earlier := len(notices) - _MAX_NAMED) > 0:
        yield Alert(f"The run's log has {counted(earlier, 'earlier notice')} about the table.")
    mended = Counter(fault.text for fault in night.faults if fault.kind == "fault")
    for text, count in mended.most_common(2):
        if count >= max(_OFTEN, len(night.rows) / 10):
            yield Alert(f"One fault came {count} times. {text}.", urgent=False)
    if stall := night.stall():
        start, wait = stall
        yield Alert(f"No episode was collected for {duration(wait)}, from {clock(start)}.")
    if night.runs and (free := fullest_disk(store.path)[0]) < _LITTLE_ROOM_GB:
        yield Alert(f"The store's disk has {free:.1f} GB free.", command("doctor", store))
    yield from _of_the_grasps(night)


def _of_the_grasps(night: Night) -> Iterator[Alert]:
    """Compare the last episodes' grasps with those before. One stubborn pile is no decline."""
    before = [[a.success for a in row.record.actions if a.kind == "grasp"] for row in night.rows]
    last: list[list[bool]] = []
    while before and (
        sum(map(len, last)) < _GRASPS_COMPARED or sum(map(bool, last)) < MIN_EPISODES
    ):
        last.append(before.pop())
    if sum(map(len, before)) >= _GRASPS_COMPARED:
        early, late = Proportion.of(before), Proportion.of(last)
        if early.value - late.value > _GRASP_DROP and late.is_clearly_below(early):
            yield Alert(
                f"Only {late.value:.0%} of the last {sum(map(len, last))} grasps held, against "
                f"{early.value:.0%} before. Look at the fingers, the objects and the calibration."
            )


def _of_the_episodes(
    store: Store, night: Night, rows: list[Row], damaged: dict[str, str]
) -> Iterator[Alert]:
    excluded = store.excluded()
    if names := [name for name in damaged if name not in excluded]:
        text = f"{counted(len(names), 'episode')} cannot be read: {_some(names)}."
        yield Alert(text, command("verify", store))
    quarantined = quarantined_episodes(store)
    if names := [name for name in quarantined if name not in excluded]:
        text = f"The labeller keeps failing on {_some(names)}: {quarantined[names[0]]}."
        yield Alert(text, command("label", store))
    waiting = {row.name for row in rows if row.version is None} - quarantined.keys() - excluded
    if waiting and not any(run.is_going for run in night.all_runs):
        yield Alert(f"{counted(len(waiting), 'episode')} to label.", command("label", store))
    doubted = [r for r in night.rows if (r.doubt or 0) > VERY_DOUBTFUL and r.excluded is None]
    if doubted:
        text = f"Look at {counted(len(doubted), 'very doubtful episode')}, first in the viewer."
        yield Alert(text, urgent=False)


def _of_the_models(store: Store, models: Models) -> Iterator[Alert]:
    current = models.current.name
    try:
        for name in groups.children(store.path / "models"):
            store.models.record(name)
        store.models.folder(current)
        audits(store)
    except StoreError as error:
        yield Alert(f"{error}.", command("verify", store))
    yield from _of_the_audit(store, models)
    if seen := sorted(trained_on(store, current) & store.excluded()):
        text = f"{current} learnt from {_some(seen)}, now excluded. This trains without."
        yield Alert(text, command("finetune", store, "--model", "starter"), urgent=False)
    if models.audit and current not in models.audit.models:
        text = f"{current} is newer than the last audit. The same frames can score it."
    elif not models.audit and (usual_folder(store) / MANIFEST).exists():
        text = f"An audit's frames wait to be corrected in {usual_folder(store)}."
    elif not models.audit and store.usable("validation"):
        text = "True accuracy is not known until a person corrects some frames."
    else:
        return
    where = ["--folder", models.audit.folder] if models.audit and models.audit.folder else []
    yield Alert(text, command("audit", store, *where), urgent=False)


def _of_the_audit(store: Store, models: Models) -> Iterator[Alert]:
    """Say if an earlier model is truly better, or else what it would take to know."""
    current = models.current.name
    earlier = [
        n for n in dict.fromkeys(models.registry.history) if n != current and models.true_gain(n)
    ]
    for name in earlier:
        # The old model of the page's answer is judged as it is there, and the others together.
        gain = models.true_gain(name, 1 if name == models.before.name else len(earlier))
        if gain and gain.verdict == "worse":
            text = f"In the audit, {current} is {-gain.value:.1f} points worse than {name}."
            yield Alert(text, command("use", store, name))
            return
    rival = models.before.name if models.before.name in earlier else next(iter(earlier), None)
    if rival and (gain := models.true_gain(rival)) and gain.verdict is None:
        held_out, needed = len(store.usable("validation")), gain.episodes_needed
        text = (
            f"The audit cannot tell {current} from {rival} ({gain.value:+.1f} points). "
            f"{wording.more_needed(gain)}"
        )
        if needed is None:
            yield Alert(text, urgent=False)
        elif held_out < needed:
            yield Alert(f"{text} The store has {held_out}, so collect more first.", urgent=False)
        else:
            folders = (Path(f"{usual_folder(store)}-{number}") for number in itertools.count(2))
            folder = next(each for each in folders if not each.exists())
            again = command("audit", store, "--folder", str(folder), "--frames", str(needed))
            yield Alert(text, again, urgent=False)


def _some(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + f" and {more:,} more" * (more > 0)
