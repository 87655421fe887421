"""The last lines of a run, and its picture."""

from pathlib import Path

from PIL import Image

from jostle.storage.inspection import count_actions
from jostle.storage.records import ModelRecord
from jostle.storage.store import Store, skipping_damage
from jostle.vision.drawing import contact_sheet, draw_labels
from jostle.vision.measures import Scores
from jostle.workflow.config import Config
from jostle.workflow.loop import RunState

_PICTURE_FRAMES = 24


def model_lines(model: ModelRecord) -> list[str]:
    lines = [model.outcome]
    if (verdict := model.verdict) and verdict.current:
        lines += [
            "  Against the robot's own held-out labels (not true accuracy):",
            f"    {verdict.against:<10}  {Scores(**verdict.current)}",
            f"    {model.name:<10}  {Scores(**verdict.candidate)}",
        ]
    return lines


def run_lines(store: Store, config: Config, state: RunState) -> list[str]:
    records = list(store.intact_records(state.collected).values())
    counts = count_actions(records)
    labeled = store.labeled()
    lines = [
        f"Collected {len(state.collected)} episodes: {counts['frames']} frames, "
        f"{counts['pushes']} pushes, "
        f"{counts['successful_grasps']} of {counts['grasps']} grasps held.",
        f"The store has {len(store.episodes())} episodes, {len(labeled)} of them labelled.",
    ]
    if faults := [record.fault for record in records if record.fault]:
        lines.append(f"{len(faults)} ended early; the last because {faults[-1]}.")
    for name in state.trained:
        lines += model_lines(store.models.record(name))
    if not state.trained:
        due = store.models.records()[-1].labeled_episodes + config.run.finetune_every
        lines.append(f"No model was trained; fine-tuning is due at {due} labelled episodes.")
    current = store.models.current().name
    lines.append(f"Current model: {store.path / 'models' / current}")
    for newest in list(store.intact_records(labeled))[-1:]:
        with skipping_damage():
            lines.append(f"Picture of {newest}: {save_picture(store, newest)}")
    return [*lines, f"Log: {store.work / 'run.log'}", *filter(None, [state.advice])]


def save_picture(store: Store, name: str) -> Path:
    """The episode's first frames with their labels; unsure pixels are hatched."""
    shown = range(min(len(store.record(name).frame_names), _PICTURE_FRAMES))
    labels = store.read_labels(name, frames=shown)
    colors = (frame.color for frame in store.read_frames(name, shown))
    path = store.work / "latest-episode.png"
    sheet = contact_sheet(list(map(draw_labels, colors, labels.ids, labels.unsure)))
    Image.fromarray(sheet).save(path)
    return path
