"""MSMFormer's robot pushing set: all of a sequence's files in one folder, told by their names."""

from pathlib import Path

import numpy as np

from jostle.core.errors import InputError
from jostle.core.files import MAX_TEXT_BYTES, validate
from jostle.datasets import images
from jostle.datasets.read.layouts.frames import FolderLayout, ImageKind
from jostle.storage.records import CameraRecord

EXPORT_GROUP = "jostle"
"""In each set, this folder holds the sequences of an export."""
_PREFIXES: dict[ImageKind, str] = {"color": "color", "depth": "depth", "label": "label-final"}


class Pushing(FolderLayout):
    """A frame's name is what follows the prefix: `color-000012.jpg` is the frame `000012`."""

    depth_unit = "factor_depth is units a metre, such as 1000"

    @property
    def held_out(self) -> bool:
        return "test_set" in (part.casefold() for part in self.path.absolute().parts[-3:])

    def _is_export(self) -> bool:
        path = self.path.resolve()
        return path.parent.name == EXPORT_GROUP and path.name.startswith("T-")

    def place(self, part: ImageKind, name: str | None = None) -> Path:
        suffix = "jpg" if part == "color" else "png"
        return self.path if name is None else self.path / f"{_PREFIXES[part]}-{name}.{suffix}"

    def files(self, part: ImageKind) -> dict[str, Path]:
        return _by_name(images.image_files(self.path), _PREFIXES[part])

    def camera(self, width: int, height: int) -> tuple[CameraRecord, Path]:
        mats = [path for path in self.path.iterdir() if path.suffix.lower() == ".mat"]
        metas, cameras = _by_name(mats, "meta"), dict[CameraRecord, Path]()
        for name, color in self.files("color").items():
            if name not in metas:
                raise InputError(f"{self.path / f'meta-{name}.mat'}: missing, but {color} is there")
            cameras.setdefault(_read_meta(metas[name]), metas[name])
        if len(cameras) > 1:
            first, second, *_ = cameras.values()
            raise InputError(f"{first} and {second}: two cameras in one sequence")
        return cameras.popitem()


def _by_name(files: list[Path], prefix: str) -> dict[str, Path]:
    paths = sorted(path for path in files if path.stem.lower().startswith(prefix))
    names = (images.name_of(path)[len(prefix) :].lstrip("-_. ") or "0" for path in paths)
    return images.by_frame(zip(names, paths, strict=True))


def _read_meta(file: Path) -> CameraRecord:
    from scipy.io import loadmat

    keys = "intrinsic_matrix", "factor_depth"
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{file}: larger than the limit of {MAX_TEXT_BYTES // 10**6} MB")
    try:
        meta = loadmat(file, variable_names=keys)
    except Exception as error:  # SciPy's reader raises a dozen kinds.
        raise InputError(f"{file}: cut off, damaged, or not a MAT file up to version 7") from error
    try:
        (fx, _, cx), (_, fy, cy), last = np.asarray(meta[keys[0]], float).tolist()
        scale = 1 / float(meta[keys[1]].item())
    except (KeyError, ValueError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"{file}: needs a 3x3 {keys[0]}, and a number {keys[1]}") from error
    if not np.allclose(last, (0, 0, 1)):
        raise InputError(f"{file}: the last row of {keys[0]} must be 0, 0, 1; is it transposed?")
    fields = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "depth_scale": scale}
    return validate(fields, CameraRecord, str(file))
