"""Write a data set out of sight, and move it into place when it is whole."""

import os
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from natsort import natsorted

from jostle.core.errors import InputError, StoreError
from jostle.core.progress import Progress, silent
from jostle.core.threads import in_threads
from jostle.datasets.export import card
from jostle.datasets.export.coco import Coco
from jostle.datasets.export.davis import Davis
from jostle.datasets.export.format import ExportFormat
from jostle.datasets.export.frames import Frames
from jostle.datasets.export.msmformer import MsmFormer
from jostle.datasets.export.yolo import Yolo
from jostle.storage.commit import staged_in, sync, sync_tree
from jostle.storage.reading import LabeledEpisode
from jostle.storage.screening import screen_old_labels
from jostle.storage.store import Store

FORMATS: dict[str, type[ExportFormat]] = {
    "frames": Frames,
    "coco": Coco,
    "yolo": Yolo,
    "davis": Davis,
    "msmformer": MsmFormer,
}


def export(store: Store, out: Path, format: str, progress: Progress = silent) -> card.Card:
    """Export the episodes that are labelled now and not excluded. A run may go on meanwhile.

    A new `out` appears by one rename. Into one that exists, its members are moved at the end, the
    card last. Nothing that is there is replaced.
    """
    episodes, labeled, excluded = set(store.episodes()), set(store.labeled()), store.excluded()
    if not labeled:
        raise InputError(f"{store.path}: no episode is labelled yet; run `jostle label`")
    if not (names := natsorted(labeled - excluded)):
        raise InputError(f"{store.path}: every labelled episode is excluded")
    if out.resolve().is_relative_to(store.path.resolve()):
        raise InputError(f"{out}: inside the store; export somewhere else")
    store.check_apart(out, "work")
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"{out}: already there, and not a folder")
    plan = FORMATS[format](out)
    members = [*(plan.members or names), *card.FILES]
    _check_distinct([*map(plan.name, names), *card.FILES])
    _check_free(out / member for member in members)

    screen_old_labels(store, progress)
    left_out = {"excluded": excluded & episodes, "unlabeled": episodes - labeled - excluded}
    made = card.Card(format, plan.unsure, {why: natsorted(left_out[why]) for why in left_out})
    out.parent.mkdir(parents=True, exist_ok=True)
    with staged_in(out if out.exists() else out.parent) as staging:
        writer = FORMATS[format](staging)
        _write_episodes(store, names, writer, made, progress)
        if not made.total("frames"):
            raise InputError(f"{store.path}: no frame has a sure object; collect more pushes")
        writer.finish(made.names())
        made.write(staging)
        progress("saving", 1)
        sync_tree(staging)
        if out.exists():
            _check_free(out / member for member in members)
            for member in members:
                (staging / member).rename(out / member)
            sync(out)
        else:
            staging.rename(out)
            sync(out.parent)
    return made


def _write_episodes(
    store: Store, names: list[str], writer: ExportFormat, made: card.Card, progress: Progress
) -> None:
    summaries, done = store.summaries(), 0
    frames = sum(summaries[name].frames for name in names if name in summaries)

    def stepped() -> None:
        nonlocal done
        done += 1
        progress("exporting", done / max(frames, done))

    def write(name: str, step: Callable[[], None]) -> tuple[LabeledEpisode, list[int | None]]:
        try:
            split = summaries[name].split if name in summaries else None
            episode, objects = LabeledEpisode.open(store, name, split), []
            for count in writer.write(episode):
                objects.append(count)
                step()
        except StoreError as error:
            command = shlex.join(["jostle", "exclude", str(store.path), "--", name])
            raise StoreError(f"{error}; to export the rest, first run: {command}") from error
        return episode, objects

    with closing(in_threads(write, names, stepped)) as results:
        for episode, objects in results:
            made.add(episode, writer.name(episode.name), objects)


def _check_distinct(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{name}: two things would get this name; exclude that episode")


def _check_free(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{path}: already there; export to a new folder")
