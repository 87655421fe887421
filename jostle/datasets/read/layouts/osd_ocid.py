"""OSD and OCID. Both have depth in millimetres, and neither has a file of intrinsics."""

import re
from pathlib import Path
from typing import ClassVar

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.core.files import validate
from jostle.datasets import images
from jostle.datasets.read.layouts.frames import FolderLayout, ImageKind
from jostle.storage.records import CameraRecord

_MAX_CLOUD_BYTES = 200_000_000


class _Benchmark(FolderLayout):
    nominal_focal: ClassVar[float]
    """The benchmark's kind of camera has this focal length, in pixels at 640x480."""
    depth_unit = "this layout's depth is in millimetres, unless a camera.json has a depth_scale"

    def camera(self, width: int, height: int) -> tuple[CameraRecord, Path]:
        """Take the camera from an added `camera.json`, the point clouds, or the camera's kind."""
        if images.find(self.path, "camera.json").exists():
            return super().camera(width, height)
        cloud = images.find(self.path, "pcd") / f"{next(iter(self.files('color')))}.pcd"
        if cloud.is_file():
            return _fit_pinhole(cloud, width, height), cloud
        self._check_nominal(width, height)
        focal, cx, cy = self.nominal_focal * width / 640, (width - 1) / 2, (height - 1) / 2
        return CameraRecord(fx=focal, fy=focal, cx=cx, cy=cy, depth_scale=0.001), self.path

    def _check_nominal(self, width: int, height: int) -> None:
        if 3 * width != 4 * height:
            raise InputError(
                f"{self.path}: {width}x{height} is not the benchmark's camera; add a camera.json"
            )


class Osd(_Benchmark):
    folders: ClassVar[dict[ImageKind, str]] = {
        "color": "image_color",
        "depth": "disparity",
        "label": "annotation",
    }
    nominal_focal = 525.0


class Ocid(_Benchmark):
    folders: ClassVar[dict[ImageKind, str]] = {"color": "rgb", "depth": "depth", "label": "label"}
    nominal_focal = 570.3

    @property
    def ground(self) -> str | None:
        """Find `table` or `floor` in a path like ARID10/table/top/seq05. The nearest decides."""
        for path in (self.path.absolute(), self.path.resolve()):
            names = [name.casefold() for name in path.parts]
            # A lab's own folder may well be called table.
            if names[-1].startswith("seq") or any(re.search("ocid|arid|ycb", n) for n in names):
                for name in reversed(names[-4:]):
                    words = re.split(r"[\W_]", name) if name.startswith("ocid") else [name]
                    if grounds := [word for word in words if word in ("table", "floor")]:
                        return grounds[-1]
        return None

    def read_label(self, file: Path) -> LabelImage:
        """Read labels without the floor (id 1) and the table (2, if there is one)."""
        self._check_ground("which of its ids are the floor and the table")
        labels = images.read_label(file)
        return labels * (labels > (2 if self.ground == "table" else 1))

    def _check_nominal(self, width: int, height: int) -> None:
        self._check_ground("its camera")
        super()._check_nominal(width, height)

    def _check_ground(self, unknown: str) -> None:
        if self.ground is None:
            raise InputError(
                f"{self.path}: has rgb/ as OCID does, but has no path like table/top/seq01 or "
                f"floor/top/seq01, so nothing tells {unknown}; for a frames folder, "
                "rename rgb/ to color/"
            )


def _fit_pinhole(cloud: Path, width: int, height: int) -> CameraRecord:
    """Fit the pinhole that a cloud with a point for each pixel was made with."""
    from jostle.vision.shapes.matching import open3d

    unusable = InputError(f"{cloud}: not a {width}x{height} point cloud; add a camera.json")
    if cloud.stat().st_size > _MAX_CLOUD_BYTES:
        raise unusable
    library = open3d()
    with library.utility.VerbosityContextManager(library.utility.VerbosityLevel.Error):
        points = np.asarray(library.io.read_point_cloud(str(cloud)).points)
    seen = np.flatnonzero(np.isfinite(points).all(axis=1) & (points[:, 2] > 0))
    if len(points) != width * height or len(seen) < 100:
        raise unusable
    rays = points[seen, :2] / points[seen, 2:]
    fx, cx = np.polyfit(rays[:, 0], seen % width, 1).round(2)
    fy, cy = np.polyfit(rays[:, 1], seen // width, 1).round(2)
    fields = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "depth_scale": 0.001}
    return validate(fields, CameraRecord, str(cloud))
