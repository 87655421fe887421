"""`jostle report`: gather the facts, and write the page."""

import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from filelock import FileLock
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from jostle.core import wording
from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.report import answers, charts, viewer
from jostle.report.alerts import command, find_alerts
from jostle.report.audit import wording as audit_wording
from jostle.report.comparison import compare
from jostle.report.episodes import Row, most_doubtful_first, read_rows
from jostle.report.intervals import Proportion
from jostle.report.models import Models
from jostle.report.night import Night
from jostle.storage.commit import write_whole
from jostle.storage.store import Store, skipping_damage

_MARK = ".jostle-report"
"""This file shows that the folder's page is ours to replace."""


def write_report(
    store: Store, out: Path | None = None, limit: int = 1000, progress: Progress = silent
) -> tuple[Path, list[answers.Answer]]:
    """Write the page, and return its path and the answers that it leads with.

    The viewer has the `limit` most doubtful episodes. It may be done during a run. An earlier
    report in `out` is replaced, and its pictures are used.
    """
    out = _claimed(store, out)
    with FileLock(out / f"{_MARK}.lock"):
        rows, damaged = read_rows(store)
        night = Night.last_of(store, rows)
        models = Models.since(store, night.began)
        listed = _for_viewer(rows, night, limit)
        damaged |= viewer.write_episodes(store, listed, out / "episodes", progress)
        pair, compared = models.pair(store), []
        if pair:
            with skipping_damage():
                compared = compare(store, *pair, progress)
        alerts = find_alerts(store, night, rows, damaged, models)
        leading = [
            answers.did_it_run(night),
            answers.how_much(night, rows),
            answers.is_it_better(models),
            answers.what_needs_me(alerts),
        ]
        drawn = {
            "timeline": charts.at_each_size(partial(charts.timeline, night, models)),
            "scores": charts.at_each_size(partial(charts.scores, models)),
            "grasps": charts.at_each_size(partial(charts.grasps, rows)),
        }
        page = _template().render(
            store=store.path,
            now=time.time(),
            zone=time.strftime("%Z"),
            simulated=any(row.record.source == "simulated" for row in rows),
            answers=leading,
            alerts=alerts,
            night=night,
            models=models,
            charts=drawn,
            grasps=_grasps_by_model(rows),
            pair=pair,
            compared=compared,
            episodes=[viewer.listing(row) | {"damage": damaged.get(row.name)} for row in listed],
            episode_count=len(rows),
            commands={verb: command(verb, store) for verb in ("exclude", "audit")},
        )
        write_whole(out / "index.html", page.encode(errors="replace"))
        viewer.remove_others(listed, out / "episodes")
    return out / "index.html", leading


def _claimed(store: Store, out: Path | None) -> Path:
    out = store.work / "report" if out is None else out.absolute()
    store.check_apart(out, "audits")
    if not (out / _MARK).exists():
        for name in ("index.html", "episodes"):
            if (out / name).exists() or (out / name).is_symlink():
                raise InputError(f"{out / name}: already there, and not from `jostle report`")
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARK).touch()
    return out


def _for_viewer(rows: list[Row], night: Night, limit: int) -> list[Row]:
    """Choose the viewer's episodes. If there are too many, the night's own come first."""
    own = {row.name for row in night.rows}
    chosen = sorted(most_doubtful_first(rows), key=lambda row: row.name not in own)[:limit]
    return most_doubtful_first(chosen)


def _grasps_by_model(rows: list[Row]) -> dict[str, tuple[Counter[str], Proportion]]:
    """Return how each model's grasps ended, and the share that held."""
    outcomes = defaultdict[str, Counter[str]](Counter)
    held = defaultdict[str, defaultdict[str, list[bool]]](lambda: defaultdict(list))
    for row in rows:
        for action in row.record.actions:
            if action.kind == "grasp" and row.record.model:
                model = action.model or row.record.model
                outcomes[model]["taken" if action.success else action.outcome or "failed"] += 1
                held[model][row.name].append(action.success)
    return {model: (outcomes[model], Proportion.of([*held[model].values()])) for model in outcomes}


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("jostle.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "clock": wording.clock,
        "duration": wording.duration,
        "counted": wording.counted,
        "audit_rows": audit_wording.rows,
        "audit_caution": audit_wording.caution,
    }
    return environment.get_template("page.html")
