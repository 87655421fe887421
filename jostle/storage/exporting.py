"""`jostle export`: labelled episodes as frames folders."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image

from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.storage import images
from jostle.storage.store import Store


def export_frames(store: Store, out: Path, progress: Progress = silent) -> list[str]:
    """Write `out/EPISODE/` for each labelled episode, and return their names.

    Each folder appears only when it is complete, and none that exists is touched.
    """
    names = store.labeled()
    if not names:
        raise InputError(f"{store.path}: no episode is labelled yet; run `jostle label`")
    if out.resolve().is_relative_to(store.path.resolve()):
        raise InputError(f"{out}: inside the store; export somewhere else")
    for name in names:
        if (out / name).exists():
            raise InputError(f"{out / name}: already there; export to a new folder")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".exporting-", dir=out) as staging:
        for done, name in enumerate(names, start=1):
            _write_episode(store, name, Path(staging, name))
            progress("exporting", done / len(names))
        for name in names:
            Path(staging, name).rename(out / name)
    return names


def _write_episode(store: Store, name: str, folder: Path) -> None:
    record, labels = store.record(name), store.read_labels(name)
    for part in ("color", "depth", "label", "unsure"):
        (folder / part).mkdir(parents=True)
    (folder / "camera.json").write_text(record.camera.model_dump_json(indent=2, exclude_none=True))
    if record.actions:
        actions = [action.model_dump(exclude_none=True) for action in record.actions]
        (folder / "actions.json").write_text(json.dumps(actions, indent=2))
    instances = [asdict(instance) for instance in labels.instances]
    (folder / "instances.json").write_text(json.dumps(instances, indent=2))
    for index, frame in enumerate(store.read_frames(name)):
        file = f"{record.frame_names[index]}.png"
        if Path(file).name != file:
            raise InputError(f"{name}: the frame name {file!r} would leave the export folder")
        units = frame.calibration.depth_to_units(frame.depth)
        Image.fromarray(frame.color).save(folder / "color" / file, compress_level=3)
        Image.fromarray(units).save(folder / "depth" / file, compress_level=3)
        images.write_label(folder / "label" / file, labels.ids[index])
        images.write_label(folder / "unsure" / file, labels.unsure[index] * np.uint8(255))
