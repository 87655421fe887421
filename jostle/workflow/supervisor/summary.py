"""The last lines of a run, and its picture."""

import shlex
from contextlib import suppress
from pathlib import Path

from PIL import Image

from jostle.core.wording import counted
from jostle.storage.inspection import totals
from jostle.storage.records import ModelRecord
from jostle.storage.store import Store, skipping_damage
from jostle.vision.drawing import contact_sheet, draw_labels
from jostle.vision.metrics import Scores
from jostle.workflow.supervisor.logs import log_file
from jostle.workflow.supervisor.watchdog import SupervisedRun

_PICTURE_FRAMES = 24
_MAX_NOTICES = 10


def model_lines(model: ModelRecord) -> list[str]:
    lines = [model.outcome]
    if (verdict := model.verdict) and verdict.current:
        lines += [
            "  In the gate's test, on held-out objects (not true accuracy):",
            f"    {verdict.against:<10}  {Scores(**verdict.current)}",
            f"    {model.name:<10}  {Scores(**verdict.candidate)}",
        ]
    return lines


def run_lines(store: Store, run: SupervisedRun) -> list[str]:
    summaries = store.summaries()
    ours = [s for s in summaries.values() if s.number >= run.first_episode and s.by_robot]
    counts, labeled = totals(ours), [name for name in summaries if store.label_versions(name)]
    lines = [
        f"Collected {counted(len(ours), 'episode')}: {counts['frames']} frames, "
        f"{counts['pushes']} pushes, "
        f"{counts['successful_grasps']} of {counts['grasps']} grasps held.",
        f"The store has {counted(len(store.episodes()), 'episode')}, {len(labeled):,} labelled.",
    ]
    if faults := run.record.faults:
        lines.append(f"It met {counted(faults, 'fault')}. The last: {run.record.last_fault}")
    lines += [f"{text}." for text in list(dict.fromkeys(run.notices))[-_MAX_NOTICES:]]
    if not run.job.on_ray:
        return lines
    models = store.models.records()
    trained = [model for model in models if model.number >= run.first_model and model.verdict]
    for model in trained:
        lines += model_lines(model)
    if not trained:
        due = models[-1].labeled_episodes + run.job.config.run.finetune_every
        lines.append(f"No model was trained; fine-tuning is due at {due} labelled episodes.")
    current = store.models.current().name
    lines.append(f"Current model: {store.path / 'models' / current}")
    for newest in labeled[-1:]:
        with skipping_damage(), suppress(OSError):
            lines.append(f"Picture of {newest}: {save_picture(store, newest)}")
    report = f"To see the night: {shlex.join(['jostle', 'report', str(store.path)])}"
    return [*lines, f"Log: {log_file(store)}", report, *filter(None, [run.status.finetune_advice])]


def save_picture(store: Store, name: str) -> Path:
    """Draw the episode's first frames with their labels. Unsure pixels are hatched."""
    shown = range(min(len(store.record(name).frame_names), _PICTURE_FRAMES))
    labels = store.read_labels(name, frames=shown)
    colors = (frame.color for frame in store.read_frames(name, shown))
    path = store.work / "latest-episode.png"
    sheet = contact_sheet(list(map(draw_labels, colors, labels.ids, labels.unsure, strict=True)))
    Image.fromarray(sheet).save(path)
    return path
