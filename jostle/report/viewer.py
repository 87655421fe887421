"""One file for each episode of the viewer, which the page loads only when it is chosen.

They are scripts, because a page that is opened from disk may fetch nothing else.
"""

import hashlib
import json
import re
import shlex
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy import ndimage

from jostle.core.actions import Action
from jostle.core.arrays import Array, LabelImage
from jostle.core.episode import OUTSIDE_WORKSPACE
from jostle.core.errors import StoreError
from jostle.core.frame import Calibration
from jostle.core.progress import Progress
from jostle.core.sequences import spread
from jostle.core.threads import in_threads
from jostle.core.transforms import apply
from jostle.core.wording import clock
from jostle.report import pictures
from jostle.report.episodes import Row
from jostle.storage.commit import write_whole
from jostle.storage.episode_arrays import StoredEpisode
from jostle.storage.reading import LabeledEpisode
from jostle.storage.store import Store
from jostle.vision.drawing import COLORS
from jostle.vision.points import resize_exact

_DRAWING = 2
"""Raise this when the files' contents change, so that none of an earlier report is used again."""
_OWN_FILE = re.compile(r"[0-9a-f]{20}\.js|\.[0-9a-f]{32}\.partial")
_USUAL_OPENING = 0.06
MAX_FRAMES = 100
"""A longer episode shows so many frames evenly spaced, and up to as many that have an action."""


def key_of(row: Row) -> str:
    """Return the name of the episode's file, which no episode's name can influence."""
    what = _DRAWING, row.name, row.record.created, row.version, row.labeled_at
    return hashlib.sha256(json.dumps(what).encode()).hexdigest()[:20]


def listing(row: Row) -> dict[str, Any]:
    """Return what the page itself holds of an episode."""
    record = row.record
    return {
        "key": key_of(row),
        "name": row.name,
        "created": record.created,
        "quoted": shlex.quote(row.name),
        "doubt": row.doubt,
        "split": "held out" if record.split == "validation" else "training",
        "time": clock(record.created),
        "model": record.model,
        "fault": record.fault,
        "excluded": row.excluded,
    }


def write_episodes(
    store: Store, rows: list[Row], folder: Path, progress: Progress
) -> dict[str, str]:
    """Write the episodes that `folder` lacks. Return the error of each that cannot be read."""

    def write(row: Row, step: Callable[[], None]) -> str | None:
        try:
            text = json.dumps(_episode(store, row, step))
        except StoreError as error:
            return str(error)
        write_whole(folder / f"{key_of(row)}.js", f'showEpisode("{key_of(row)}", {text});\n')
        return None

    folder.mkdir(exist_ok=True)
    missing = [row for row in rows if not _is_drawn(store, row, folder / f"{key_of(row)}.js")]
    damaged: dict[str, str] = {}
    with closing(in_threads(write, missing)) as errors:
        for done, (row, error) in enumerate(zip(missing, errors, strict=True), start=1):
            damaged |= {row.name: error} if error else {}
            progress("drawing episodes", done / len(missing))
    return damaged


def _is_drawn(store: Store, row: Row, file: Path) -> bool:
    """Return whether it was drawn since its frames last changed, as they do when damaged."""
    try:
        colors = store.episode_folder(row.name) / "color"
        changed = max(path.stat().st_mtime for path in (colors, *colors.rglob("*")))
        return file.stat().st_mtime >= changed
    except FileNotFoundError:
        return False


def remove_others(rows: list[Row], folder: Path) -> None:
    kept = {f"{key_of(row)}.js" for row in rows}
    for file in folder.iterdir():
        if _OWN_FILE.fullmatch(file.name) and file.name not in kept:
            file.unlink()


def _episode(store: Store, row: Row, step: Callable[[], None]) -> dict[str, Any]:
    record, frames = row.record, list[dict[str, Any]]()
    stored, shape = StoredEpisode(store.episode_folder(row.name), record), (1, 1)
    labels = LabeledEpisode.open(store, row.name, version=row.version) if row.version else None
    count, acted = len(record.frame_names), sorted({each.before for each in record.actions})
    shown = {*spread(range(count), MAX_FRAMES), *spread(acted, MAX_FRAMES)}
    for index in sorted(shown.intersection(range(count))):
        color, name = stored.image("color", index), record.frame_names[index]
        shape = pictures.display_shape(color.shape)
        camera = stored.camera(index).scaled(*np.divide(shape, color.shape[:2])[::-1])
        actions = [_action(each, camera) for each in record.actions if each.before == index]
        photo = pictures.photo(color)
        frames.append({"name": name, "number": index + 1, "photo": photo, "actions": actions})
        if labels:
            ids, unsure = (resize_exact(labels.image(k, index), shape) for k in ("ids", "unsure"))
            layers = {"masks": pictures.masks(ids), "unsure": pictures.hatching(unsure)}
            frames[-1] |= layers | {"tags": _tags(ids)}
        step()
    ranked = sorted(row.instances, key=lambda i: (i.reason == OUTSIDE_WORKSPACE, i.confidence))
    objects = [
        vars(each) | {"color": COLORS[each.id % len(COLORS)].round().tolist()} for each in ranked
    ]
    return {
        "height": shape[0],
        "width": shape[1],
        "count": count,
        "frames": frames,
        "objects": objects,
    }


def _tags(ids: LabelImage) -> list[tuple[int, int, int]]:
    """Return each id, with the column and row deepest inside its mask."""
    tags = []
    for label, box in enumerate(ndimage.find_objects(ids[::2, ::2]), start=1):
        if box is not None:
            mask = np.pad(ids[::2, ::2][box] == label, 1).astype(np.uint8)
            x, y = cv2.minMaxLoc(cv2.distanceTransform(mask, cv2.DIST_L2, 3))[3]
            tags.append((label, 2 * (box[1].start + x - 1), 2 * (box[0].start + y - 1)))
    return tags


def _action(action: Action, camera: Calibration) -> dict[str, Any]:
    """Describe an action, with its two ends in the image. A grasp's are its fingers."""
    if action.kind == "push":
        ends, worked = np.array([action.start, action.end]), action.completed
        text = "a push" + ", which met resistance" * (not worked)
    else:
        yaw = action.yaw or 0.0
        closing = np.array(action.closing or (np.cos(yaw), np.sin(yaw), 0.0))
        reach = closing * (action.opening or _USUAL_OPENING) / 2
        ends, worked = np.array([action.position - reach, action.position + reach]), action.success
        outcome = action.outcome or ("taken" if worked else "failed")
        text = f"a grasp{f' of a {action.shape}' if action.shape else ''}: {outcome}"
    return {"kind": action.kind, "worked": worked, "text": text, "ends": _pixels(ends, camera)}


def _pixels(points_world: Array, camera: Calibration) -> list[list[float]] | None:
    if camera.T_world_camera is None:
        return None
    points = apply(camera.T_camera_world, points_world)
    return camera.project(points).round(1).tolist() if (points[:, 2] > 0.01).all() else None
