"""What PyBullet's renderer leaves out of a photograph: soft shadow, uneven light and gloss."""

from dataclasses import replace

import cv2
import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.frame import Frame
from jostle.vision.points import camera_points, surface_normals


def shaded(frame: Frame, ids: LabelImage, rng: np.random.Generator) -> Frame:
    size = frame.depth.shape[::-1]
    depth = np.where(frame.depth > 0, frame.depth, np.float32(3))
    light = cv2.resize(rng.normal(1, 0.08, (3, 4)).astype(np.float32), size)
    # A pixel just behind its surroundings is in a crevice, which little light reaches.
    for reach_px in (3, 10):
        sunk = depth - cv2.blur(depth, (2 * reach_px + 1,) * 2)
        crevice = np.clip(sunk / 0.004, 0, 1) * np.exp(-np.abs(sunk) / 0.015)
        light *= 1 - max(rng.uniform(-0.4, 0.5), 0) * cv2.blur(crevice, (3, 3))
    lamp = rng.normal((0, -0.3, -1), 0.4)
    lamp = (lamp / np.linalg.norm(lamp)).astype(np.float32)
    facing = surface_normals(camera_points(frame)) @ lamp
    gloss = rng.uniform(-150, 130, int(ids.max()) + 1).clip(0).astype(np.float32)
    gloss[0] *= 0.2
    shine = gloss[ids] * np.exp(rng.uniform(15, 120) * (facing - 1).clip(-0.4))
    color = frame.color * light[..., None] + shine[..., None]
    return replace(frame, color=np.clip(color, 0, 255).astype(np.uint8))
