"""Clips of labelled frames to train on, and their random, augmented crops."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame, LabeledFrame
from jostle.core.transforms import transform
from jostle.models.configs import Encoding
from jostle.models.inputs import CHANNELS, encode
from jostle.models.zooming import PADDING, zoom_window
from jostle.sim.noise import SensorNoise
from jostle.vision.masks import bounding_boxes
from jostle.vision.points import Window, crop_frame, resize_exact, resize_frame
from jostle.vision.table import table_frame

IGNORE = -1
"""The loss leaves out the pixels that have this id."""
FULL_RESOLUTION_SCALES = 0.7, 1.35
"""An end-to-end network, which sees a frame as it is, trains on crops at these scales."""
_WITHOUT_DEPTH = 0.04
"""An end-to-end network sees this share of crops with no depth, so that it can do without."""
_MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True, eq=False)
class Clip:
    """A clip is one or more frames from a fixed camera, whose ids agree."""

    views: tuple[LabeledFrame, ...]
    T_table_camera: Array
    synthetic: bool = False
    """Synthetic colours mean nothing, and synthetic cameras have every roll already."""
    noise_free: bool = False
    """Noise-free frames get fresh sensor noise each time they are drawn."""
    scales: tuple[float, float] = (1.0, 1.0)
    """Crops are taken at any scale between these two."""
    sensor: Callable[[Frame, LabelImage, np.random.Generator], Frame] | None = None
    """This is applied to a noise-free frame and its ids, in place of the usual noise."""

    @cached_property
    def targets(self) -> list[LabelImage]:
        """The targets are each view's ids as int16, with `IGNORE` where they are unsure."""
        return [np.where(view.unsure, IGNORE, view.ids.astype(np.int16)) for view in self.views]


class Source(Protocol):
    def draw(self, rng: np.random.Generator) -> Clip: ...


def random_roll(T_table_camera: Array, rng: np.random.Generator) -> float:
    """Draw a roll in radians. Only from above does a scene look right any way up."""
    return float(np.pi * T_table_camera[2, 2] ** 4 * rng.uniform(-1, 1))


def rolled(clip: Clip, window: Window, angle: float) -> Clip:
    """Give what the window of a clip of one frame would show, were the camera rolled."""
    frame, (ids,) = clip.views[0].frame, clip.targets
    camera, size = frame.calibration, np.array(ids[window].shape[::-1])
    R_new_old = Rotation.from_rotvec((0, 0, angle)).as_matrix()
    focal = np.array([camera.fx, camera.fy])
    turn = focal[:, None] * R_new_old[:2, :2] / focal
    middle = np.array([window[1].start, window[0].start]) + size / 2
    affine = np.column_stack([turn, size / 2 - turn @ middle])
    cx, cy = (affine @ (camera.cx, camera.cy, 1)).tolist()

    def warp(image: Array, method: int, outside: int = 0) -> Array:
        return cv2.warpAffine(image, affine, size.tolist(), flags=method, borderValue=outside)

    color, depth = warp(frame.color, cv2.INTER_LINEAR), warp(frame.depth, cv2.INTER_NEAREST)
    frame = Frame(color, depth, replace(camera, cx=cx, cy=cy))
    ids = warp(ids, cv2.INTER_NEAREST, IGNORE)
    view = LabeledFrame(frame, ids.clip(0), ids == IGNORE)
    normal, origin = (R_new_old @ np.linalg.inv(clip.T_table_camera)[:3, 2:]).T
    return replace(clip, views=(view,), T_table_camera=table_frame(normal, origin))


def pile_window(clip: Clip, size: int, rng: np.random.Generator) -> tuple[Window, float]:
    """Draw a square around some objects, and the scale that makes it `size` pixels wide."""
    smallest, largest = clip.scales
    side = round(size / largest / (smallest / largest) ** rng.random() ** 0.7)
    height, width = clip.targets[0].shape
    # A cell's view is small beside a crop, and much of a wider window would be padding.
    is_cell = clip.synthetic and not clip.noise_free
    side = min(side, max((min if is_cell else max)(height, width), size))
    objects = np.argwhere(clip.targets[0][::4, ::4] > 0) * 4
    if len(objects) and rng.random() < (0.75 if is_cell else 0.95):
        centre = (objects[rng.integers(len(objects))] + objects.mean(axis=0)) / 2
        centre += rng.normal(0, side / 10, 2)
    else:
        centre = rng.uniform(0, (height, width))
    top = int(np.clip(centre[0] - side / 2, 0, max(height - side, 0)))
    left = int(np.clip(centre[1] - side / 2, 0, max(width - side, 0)))
    return (slice(top, top + side), slice(left, left + side)), size / side


def object_window(clip: Clip, size: int, rng: np.random.Generator) -> tuple[Window, float]:
    """Draw a window like the zoom-in stage's: around an object, or two that were taken for one."""
    ids = clip.targets[0]
    boxes = bounding_boxes(ids).values()
    if not boxes:
        return pile_window(clip, size, rng)
    ends = np.array([[(part.start, part.stop) for part in box] for box in boxes])
    nearest = np.abs(ends - ends[rng.integers(len(ends))]).sum(axis=(1, 2)).argsort()
    ends = ends[nearest[: 1 + (rng.random() < 0.25)]]
    starts, stops = ends[..., 0].min(axis=0).tolist(), ends[..., 1].max(axis=0).tolist()
    rows, columns = map(slice, starts, stops, strict=True)
    window = zoom_window((rows, columns), ids.shape, size, PADDING * rng.uniform(0.4, 1.8))
    return window, size / max(ids[window].shape)


def augment(
    clip: Clip, crop: tuple[Window, float], size: int, encoding: Encoding, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Crop, scale and augment a clip, into channels (T, S, S, C) and ids (T, S, S)."""
    window, scale = crop
    if not clip.synthetic:  # The store has few scenes, and so each object in few poses.
        clip = rolled(clip, window, random_roll(clip.T_table_camera, rng))
        window = slice(0, None), slice(0, None)
    noise = SensorNoise.random(rng) if clip.noise_free else None
    # The colours of the robot's own objects are worth learning; synthetic ones are not.
    recolor = _random_recoloring(rng, 1.0 if clip.synthetic else 0.2)
    mirrored = rng.random() < 0.5
    blind = encoding == "sensed" and rng.random() < _WITHOUT_DEPTH
    # A fitted table is a little off, and its origin lies wherever the objects happen to be.
    tilt = Rotation.from_rotvec(rng.normal(0, (0.003, 0.003, 0.1))).as_matrix()
    T_table_camera = transform(tilt, rng.normal(0, (0.06, 0.06, 0.001))) @ clip.T_table_camera
    if mirrored:
        T_table_camera = _MIRROR @ T_table_camera @ _MIRROR
    channels = np.zeros((len(clip.views), size, size, CHANNELS[encoding]), np.float32)
    ids = np.full((len(clip.views), size, size), IGNORE, np.int16)
    for index, (view, labels) in enumerate(zip(clip.views, clip.targets, strict=True)):
        frame = resize_frame(crop_frame(view.frame, window), min(scale, 1))
        if clip.sensor:
            frame = clip.sensor(frame, resize_exact(labels[window], frame.depth.shape), rng)
        else:
            frame = replace(frame, color=cv2.transform(frame.color, recolor))
            frame = noise.apply(frame, rng) if noise else frame
        if blind:
            frame = replace(frame, depth=np.zeros_like(frame.depth))
        if scale > 1:
            frame = resize_frame(frame, scale)
        height, width = frame.depth.shape
        labels = resize_exact(labels[window], (height, width))
        if mirrored:
            frame, labels = _mirrored(frame), labels[:, ::-1]
        encoded = encode(encoding, frame, T_table_camera)
        channels[index, :height, :width] = encoded.transpose(1, 2, 0)
        ids[index, :height, :width] = labels
    return channels, ids


def _mirrored(frame: Frame) -> Frame:
    camera = replace(frame.calibration, cx=frame.depth.shape[1] - 1 - frame.calibration.cx)
    return Frame(cv2.flip(frame.color, 1), cv2.flip(frame.depth, 1), camera)


def _random_recoloring(rng: np.random.Generator, strength: float) -> Array:
    """Draw a 3x4 affine map of RGB: another hue, saturation, white balance and exposure."""
    hue = Rotation.from_rotvec(np.full(3, rng.normal(0, 0.5 * strength))).as_matrix()
    saturation = 1 + strength * rng.uniform(-0.6, 0.15)
    matrix = (saturation * np.eye(3) + (1 - saturation) / 3) @ hue
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, (3, 1)))
    return np.column_stack([gains * matrix, np.full(3, rng.normal(0, 10))])
