"""Read a frames folder, or one sequence in another layout: see docs/formats.md."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array, LabelImage
from jostle.core.episode import Episode
from jostle.core.errors import InputError, blaming
from jostle.core.frame import Frame
from jostle.core.sequences import mapped
from jostle.datasets import images
from jostle.datasets.read.layouts.detection import layout_of
from jostle.datasets.read.layouts.frames import ImageKind
from jostle.datasets.read.lens import Lens
from jostle.datasets.read.poses import POSES_FILE
from jostle.vision.checks.frames import best_aligned, check_frames, sampled

MAX_EPISODE_FRAMES = 20_000
MAX_EPISODE_PIXELS = 20_000_000_000
_PLAUSIBLE_DEPTH_M = (0.1, 10.0)
_MIN_SIDE = 32


def check_extent(frames: int, shape: tuple[int, ...]) -> None:
    if min(shape) < _MIN_SIDE:
        raise InputError(f"under {_MIN_SIDE} pixels on a side")
    if frames > MAX_EPISODE_FRAMES or frames * np.prod(shape) > MAX_EPISODE_PIXELS:
        raise InputError(
            f"an episode holds at most {MAX_EPISODE_FRAMES:,} frames and "
            f"{MAX_EPISODE_PIXELS // 10**9} gigapixels, and this has {frames:,} of "
            f"{shape[1]}x{shape[0]}; split it"
        )


class FramesFolder:
    """A folder's layout is checked at once, and each image when it is read.

    `check` and `episode` also question what the images show.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._layout = path, layout_of(path)
        self.held_out, self.self_labeled = self._layout.held_out, self._layout.self_labeled
        self._color = self._layout.files("color")
        if not self._color:
            raise InputError(f"{self._layout.place('color')}: holds no PNG or JPEG images")
        self._depth = self._partners("depth")
        self.names = tuple(self._color)
        self._first = self._color[self.names[0]]
        self._follows: dict[int, bool] = {}
        self._shape = height, width = self._read_color(self.names[0]).shape[:2]
        with blaming(self._first):
            check_extent(1, self._shape)
        record, self._camera_file = self._layout.camera(width, height)
        self._camera = camera = record.calibration()
        if not (0 < camera.cx < width and 0 < camera.cy < height):
            raise InputError(
                f"{self._camera_file}: cx, cy lie outside the {width}x{height} images; "
                "is it for another size?"
            )
        if not all(0.1 < focal / width < 20 for focal in (camera.fx, camera.fy)):
            raise InputError(f"{self._camera_file}: fx and fy must be in pixels")
        self.lens = Lens(camera, self._layout.distortion(), self._shape)
        self._checked = False

    def check(self) -> None:
        """Refuse frames that are plausible but wrong, by a sample of them."""
        if not self._checked:
            names = sampled(self.names)
            frames = [self.frame(name) for name in names]
            with blaming(self.path):
                check_frames(frames, names)
            self._checked = True

    def frame(self, name: str) -> Frame:
        color, units = self._read_color(name), images.read_depth(self._depth[name])
        images.check_size(self._color[name], color, self._first, self._shape)
        images.check_size(self._depth[name], units, self._color[name], self._shape)
        depth = self._camera.depth_from_units(units)
        nearest, farthest = _PLAUSIBLE_DEPTH_M
        if units.any() and not nearest <= (typical := np.median(depth[units > 0])) <= farthest:
            raise InputError(
                f"{self._camera_file}: the depth scale puts the scene of {self._depth[name].name} "
                f"{typical:.3g} m away; {self._layout.depth_unit}"
            )
        camera = self._camera
        if self._poses:
            camera = replace(camera, T_world_camera=self._poses[name].copy())
        return Frame(self.lens.undistorted(color), self.lens.undistorted(depth), camera)

    def episode(self) -> Episode:
        """Give the episode, whose frames are read from their files when they are asked for."""
        with blaming(self.path):
            check_extent(len(self.names), self._shape)
        actions = self._layout.actions(len(self.names))
        self.check()
        return Episode(mapped(self.frame, self.names), self.names, actions)

    def true_ids(self) -> Sequence[LabelImage] | None:
        """Open each frame's true ids, if there are any. Labels that Jostle made do not count."""
        if self.self_labeled or not self._layout.labels():
            return None
        return mapped(partial(self._read_label, self._partners("label")), self.names)

    def truth(self) -> Array | None:
        """Read all the true ids into a (T, H, W) array, to score a short sequence."""
        ids = self.true_ids()
        return None if ids is None else np.stack(list(ids))

    @cached_property
    def _poses(self) -> dict[str, Array] | None:
        poses = self._layout.poses(self.names)
        if poses and self._camera.T_world_camera is not None:
            raise InputError(
                f"{self._camera_file}: T_world_camera is a fixed camera's pose, but {POSES_FILE} "
                "has one for each frame; remove one of them"
            )
        return poses

    def _read_label(self, files: dict[str, Path], name: str) -> LabelImage:
        label = self._layout.read_label(files[name])
        images.check_size(files[name], label, self._color[name], self._shape)
        return self.lens.undistorted(label)

    def _read_color(self, name: str) -> Array:
        """Read colour, turned by its EXIF orientation unless depth fits the stored pixels."""
        color, orientation = images.read_oriented(self._color[name])
        if orientation == 1:
            return color
        if orientation not in self._follows:
            # Depth in any unit, through any lens, has the same edges.
            depth = images.read_depth(self._depth[name]).astype(np.float32)
            turned = images.turned(color, orientation)
            self._follows[orientation] = best_aligned((turned, color), depth) is turned
        return images.turned(color, orientation) if self._follows[orientation] else color

    def _partners(self, part: ImageKind) -> dict[str, Path]:
        files = self._layout.files(part)
        for name, color in self._color.items():
            if name not in files:
                raise InputError(f"{self._layout.place(part, name)}: missing, but {color} is there")
        for name, file in files.items():
            if name not in self._color:
                missing = self._layout.place("color", name)
                raise InputError(f"{missing}: missing, but {file} is there")
        return files
