"""A frames folder's `poses.json`, which gives a camera that moves its pose for each frame."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.storage.records import Pose

POSES_FILE = "poses.json"
_MAX_BYTES = 40_000_000
_POSE = TypeAdapter[Any](Pose)


def read_poses(file: Path, names: Sequence[str]) -> dict[str, Array]:
    """Read the `T_world_camera` of each named frame. Those of other frames are ignored."""
    given: Any = read_json(file, object, _MAX_BYTES)
    if not isinstance(given, dict):
        raise InputError(f'{file}: map each frame\'s name to its pose, as in {{"{names[0]}": ...}}')
    given = {unicodedata.normalize("NFC", name): rows for name, rows in given.items()}
    poses = {}
    for name in names:
        if name not in given:
            raise InputError(
                f"{file}: the frame {name!r} has no pose; a key is a frame's name, with no suffix"
            )
        try:
            poses[name] = np.array(_POSE.validate_python(given[name]))
        except ValidationError as error:
            first = error.errors()[0]
            cause = "a pose is 4 rows of 4 finite numbers"
            if first["type"] == "value_error":
                cause = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{file}: the frame {name!r}: {cause}") from error
    return poses


def write_poses(file: Path, names: Sequence[str], poses: Iterable[Array]) -> None:
    """Write each frame's pose on a line of its own."""
    pairs = zip(names, poses, strict=True)
    lines = (f" {json.dumps(name)}: {json.dumps(pose.tolist())}" for name, pose in pairs)
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
