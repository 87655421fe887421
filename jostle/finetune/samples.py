"""Labelled frames to train on, and the random crops that a network is shown of them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Frame
from jostle.core.transforms import transform
from jostle.models.inputs import CHANNELS, XYZ, rgbd_channels
from jostle.sim.noise import SensorNoise
from jostle.vision.points import Window, crop_frame, resize_exact, resize_frame

IGNORE = -1
"""The id of pixels that the loss leaves out."""


@dataclass(frozen=True, eq=False)
class Clip:
    """One or more frames from a fixed camera, whose ids agree."""

    frames: tuple[Frame, ...]
    ids: tuple[LabelImage, ...]
    """`IGNORE` where unsure."""
    T_table_camera: Array
    noise_free: bool = False
    """Rendered frames get fresh sensor noise each time they are shown."""
    smallest_scale: float = 1.0
    """Crops are taken at any scale from this to 1."""


def random_crop(clip: Clip, size: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """An augmented square around some object: channels (T, 11, S, S) and ids (T, S, S)."""
    side = round(size / clip.smallest_scale ** rng.random())
    window = _window(clip.ids[0], side, rng)
    noise = SensorNoise.random(rng) if clip.noise_free else None
    recolor = _random_recoloring(rng)
    # A fitted table is a little off, and its origin lies wherever the objects happen to be.
    tilt = Rotation.from_rotvec(rng.normal(0, (0.003, 0.003, 0.1))).as_matrix()
    T_table_camera = transform(tilt, rng.normal(0, (0.06, 0.06, 0.001))) @ clip.T_table_camera
    channels = np.zeros((len(clip.frames), size, size, CHANNELS), np.float32).transpose(0, 3, 1, 2)
    ids = np.full((len(clip.frames), size, size), IGNORE, np.int64)
    for index, (frame, labels) in enumerate(zip(clip.frames, clip.ids, strict=True)):
        frame = resize_frame(crop_frame(frame, window), size / side)
        frame = replace(frame, color=cv2.transform(frame.color, recolor))
        if noise is not None:
            frame = noise.apply(frame, rng)
        height, width = frame.depth.shape
        channels[index, :, :height, :width] = rgbd_channels(frame, T_table_camera)
        ids[index, :height, :width] = resize_exact(labels[window], (height, width))
    images, targets = torch.from_numpy(channels), torch.from_numpy(ids)
    if rng.random() < 0.5:
        images, targets = images.flip(-1), targets.flip(-1)
        images[:, [XYZ.start, XYZ.stop]] *= -1  # the x of the points and of the normals
    return images, targets


def _window(ids: LabelImage, side: int, rng: np.random.Generator) -> Window:
    height, width = ids.shape
    objects = np.argwhere(ids[::4, ::4] > 0) * 4
    if len(objects) and rng.random() < 0.93:
        centre = (objects[rng.integers(len(objects))] + objects.mean(axis=0)) / 2
        centre += rng.normal(0, side / 8, 2)
    else:
        centre = rng.uniform(0, ids.shape)
    top = int(np.clip(centre[0] - side / 2, 0, max(height - side, 0)))
    left = int(np.clip(centre[1] - side / 2, 0, max(width - side, 0)))
    return slice(top, top + side), slice(left, left + side)


def _random_recoloring(rng: np.random.Generator) -> Array:
    """A 3x4 affine map of RGB: another hue, saturation, white balance and exposure."""
    hue = Rotation.from_rotvec(np.full(3, rng.normal(0, 0.5))).as_matrix()
    saturation = rng.uniform(0.5, 1.2)
    matrix = (saturation * np.eye(3) + (1 - saturation) / 3) @ hue
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, (3, 1)))
    return np.column_stack([gains * matrix, np.full(3, rng.normal(0, 10))])
