"""Jostle's frames folder, which the other layouts are variations of."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from jostle.core.actions import Action
from jostle.core.arrays import Array, LabelImage
from jostle.core.errors import InputError, blaming
from jostle.core.files import read_json, validate
from jostle.datasets import images
from jostle.datasets.own_images import writer_of
from jostle.datasets.read.lens import stated_distortion
from jostle.datasets.read.poses import POSES_FILE, read_poses
from jostle.storage.records import CameraRecord

type ImageKind = Literal["color", "depth", "label"]


class FolderLayout:
    """A layout finds one sequence's files. Nothing is read until it is asked for."""

    folders: ClassVar[dict[ImageKind, str]] = {"color": "color", "depth": "depth", "label": "label"}
    depth_unit = "depth_scale is metres a unit, such as 0.001"

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def held_out(self) -> bool:
        """Tell whether the sequence's makers meant it for testing only."""
        return False

    @property
    def self_labeled(self) -> bool:
        """Tell whether the labels are an export's or `jostle segment`'s, and so no truth."""
        files = self.labels().values()
        marked = all(writer_of(file).startswith("jostle ") for file in files)
        return bool(files) and (marked or self._is_export())

    def _is_export(self) -> bool:
        return images.find(self.path, "unsure").is_dir()

    def place(self, part: ImageKind, name: str | None = None) -> Path:
        """Give the folder of such files, or the path that this frame's file would have."""
        folder = images.find(self.path, self.folders[part])
        return folder if name is None else folder / f"{name}.png"

    def files(self, part: ImageKind) -> dict[str, Path]:
        """Map the frames' names to their files of one kind, in natural order."""
        return images.list_images(self.place(part))

    def labels(self) -> dict[str, Path]:
        return self.files("label") if self.place("label").exists() else {}

    def read_label(self, file: Path) -> LabelImage:
        return images.read_label(file)

    def camera(self, width: int, height: int) -> tuple[CameraRecord, Path]:
        """Give the camera for images of this size, and the file or folder that it came from."""
        given, file = self._camera_json()
        stated = given.get("width", width), given.get("height", height)
        if [str(side).removesuffix(".0") for side in stated] != [str(width), str(height)]:
            raise InputError(
                f"{file}: it is for images of {stated[0]}x{stated[1]}, but these are "
                f"{width}x{height}; give fx, fy, cx, cy, width and height for this size"
            )
        if poses := [key for key in given if key.startswith("t_")]:
            raise InputError(f"{file}: {poses[0]}: the pose's key is T_world_camera")
        return validate(given, CameraRecord, str(file)), file

    def distortion(self) -> tuple[float, ...]:
        """Read OpenCV's coefficients of the lens. There are none for a pinhole."""
        if not images.find(self.path, "camera.json").exists():
            return ()
        given, file = self._camera_json()
        with blaming(file):
            return stated_distortion(given)

    def poses(self, names: Sequence[str]) -> dict[str, Array] | None:
        """Read the `T_world_camera` of each of these frames, if the camera has one for each."""
        file = images.find(self.path, POSES_FILE)
        return read_poses(file, names) if file.exists() else None

    def actions(self, frames: int) -> tuple[Action, ...]:
        file = images.find(self.path, "actions.json")
        if not file.exists():
            return ()
        entries = [
            _normalize_keys(entry, {}, file) for entry in read_json(file, list[dict[str, Any]])
        ]
        for entry in entries:
            if "kind" not in entry:
                raise InputError(f'{file}: an action has no "kind"; it is "push" or "grasp"')
            entry["kind"] = str(entry["kind"]).strip().lower()
        actions = validate(entries, list[Action], str(file))
        for action in actions:
            if action.before >= frames:
                raise InputError(
                    f"{file}: an action follows frame {action.before}, "
                    f"but the frames count from 0 to {frames - 1}"
                )
        return tuple(sorted(actions, key=lambda action: action.before))

    def _camera_json(self) -> tuple[dict[str, Any], Path]:
        file = images.find(self.path, "camera.json")
        keys = {key.casefold(): key for key in CameraRecord.model_fields}
        return _normalize_keys(read_json(file, dict[str, Any]), keys, file), file


class LabelImages(FolderLayout):
    """A folder of nothing but label images, such as `jostle segment` writes."""

    def place(self, part: ImageKind, name: str | None = None) -> Path:
        return self.path if name is None else self.path / f"{name}.png"

    def _is_export(self) -> bool:
        path = self.path.resolve()
        return path.name == "label" and (path.parent / "unsure").is_dir()


def _normalize_keys(given: dict[str, Any], keys: dict[str, str], file: Path) -> dict[str, Any]:
    """Put each key in lower case, or as `keys` spells it."""
    result = {keys.get(key.casefold(), key.casefold()): value for key, value in given.items()}
    if len(result) < len(given):
        raise InputError(f"{file}: a key is given twice, in different letter case")
    return result
