"""Read a frames folder: see docs/formats.md."""

from pathlib import Path
from typing import Any

import numpy as np

from jostle.core.actions import Action
from jostle.core.arrays import Array
from jostle.core.episode import Episode
from jostle.core.errors import InputError
from jostle.core.files import read_json, validate
from jostle.core.frame import Frame
from jostle.storage import images
from jostle.storage.records import CameraRecord

MAX_EPISODE_FRAMES = 1000
MAX_EPISODE_PIXELS = 400_000_000
_PLAUSIBLE_DEPTH_M = (0.1, 10.0)
_SMALLEST_SIDE = 32


class FramesFolder:
    """Checks the folder's layout at once, and each image when it is read."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise InputError(f"{path}: no such folder")
        self.path = path
        self._camera_file = images.find(path, "camera.json")
        keys = {key.casefold(): key for key in CameraRecord.model_fields}
        given = _spelled(read_json(self._camera_file, dict[str, Any]), keys, self._camera_file)
        if poses := [key for key in given if key.startswith("t_")]:
            raise InputError(f"{self._camera_file}: {poses[0]}: the pose's key is T_world_camera")
        self._camera = validate(given, CameraRecord, str(self._camera_file)).calibration()
        self._color = images.list_images(images.find(path, "color"))
        if not self._color:
            raise InputError(f"{path / 'color'}: holds no PNG or JPEG images")
        self._depth = self._partners(images.find(path, "depth"))
        self.names = tuple(self._color)
        self._first = self._color[self.names[0]]
        self._shape = height, width = images.read_color(self._first).shape[:2]
        if min(height, width) < _SMALLEST_SIDE:
            raise InputError(f"{self._first}: under {_SMALLEST_SIDE} pixels on a side")
        camera = self._camera
        if not (0 < camera.cx < width and 0 < camera.cy < height):
            raise InputError(
                f"{self._camera_file}: cx, cy lie outside the {width}x{height} images; "
                "is it for another size?"
            )
        if not all(0.1 < focal / width < 20 for focal in (camera.fx, camera.fy)):
            raise InputError(f"{self._camera_file}: fx and fy must be in pixels")

    def frame(self, name: str) -> Frame:
        color, units = images.read_color(self._color[name]), images.read_depth(self._depth[name])
        images.check_size(self._color[name], color, self._first, self._shape)
        images.check_size(self._depth[name], units, self._color[name], self._shape)
        depth = self._camera.depth_from_units(units)
        nearest, farthest = _PLAUSIBLE_DEPTH_M
        if units.any() and not nearest <= (typical := np.median(depth[units > 0])) <= farthest:
            raise InputError(
                f"{self._camera_file}: depth_scale puts the scene of {self._depth[name].name} "
                f"{typical:.3g} m away; it is metres a unit, such as 0.001"
            )
        return Frame(color, depth, self._camera)

    def episode(self) -> Episode:
        count = len(self.names)
        if count > MAX_EPISODE_FRAMES or count * np.prod(self._shape) > MAX_EPISODE_PIXELS:
            raise InputError(
                f"{self.path}: an episode holds at most {MAX_EPISODE_FRAMES} frames and "
                f"{MAX_EPISODE_PIXELS // 10**6} megapixels; split the folder"
            )
        actions = self._actions()
        return Episode(tuple(self.frame(name) for name in self.names), self.names, actions)

    def truth(self) -> Array | None:
        """The (T, H, W) contents of `label/`, if it has any."""
        folder = images.find(self.path, "label")
        if not folder.exists() or not images.list_images(folder):
            return None
        files = self._partners(folder)
        labels = [images.read_label(files[name]) for name in self.names]
        for name, label in zip(self.names, labels, strict=True):
            images.check_size(files[name], label, self._color[name], self._shape)
        return np.stack(labels)

    def _partners(self, folder: Path) -> dict[str, Path]:
        files = images.list_images(folder)
        for name, color in self._color.items():
            if name not in files:
                raise InputError(f"{folder / name}.png: missing, but {color} is there")
        for name, file in files.items():
            if name not in self._color:
                raise InputError(f"{self.path / 'color' / name}.png: missing, but {file} is there")
        return files

    def _actions(self) -> tuple[Action, ...]:
        file = images.find(self.path, "actions.json")
        if not file.exists():
            return ()
        entries = [_spelled(entry, {}, file) for entry in read_json(file, list[dict[str, Any]])]
        for entry in entries:
            if "kind" not in entry:
                raise InputError(f'{file}: an action has no "kind"; it is "push" or "grasp"')
            entry["kind"] = str(entry["kind"]).lower()
        actions = validate(entries, list[Action], str(file))
        for action in actions:
            if action.before >= len(self.names):
                raise InputError(
                    f"{file}: an action follows frame {action.before}, "
                    f"but the frames count from 0 to {len(self.names) - 1}"
                )
        return tuple(sorted(actions, key=lambda action: action.before))


def _spelled(given: dict[str, Any], keys: dict[str, str], file: Path) -> dict[str, Any]:
    """With each key in lower case, or as `keys` spells it."""
    result = {keys.get(key.casefold(), key.casefold()): value for key, value in given.items()}
    if len(result) < len(given):
        raise InputError(f"{file}: a key is given twice, in different letter case")
    return result
