"""What the small networks see of a frame."""

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.vision.points import move_image, pixel_rays, surface_normals

CHANNELS = 11
XYZ = slice(3, 6)
XYZ_PER_METRE = 5.0
"""The XYZ channels hold table-frame metres times this."""

WORKING_PIXELS = 320 * 240
"""The small networks are given images of about this many pixels."""


def working_scale(shape: tuple[int, ...]) -> float:
    """The factor that brings an image of this shape down to `WORKING_PIXELS`."""
    return min(1.0, (WORKING_PIXELS / (shape[0] * shape[1])) ** 0.5)


def rgbd_channels(frame: Frame, T_table_camera: Array) -> Array:
    """(11, H, W) float32: colour, XYZ, normals, height near the table, and depth validity.

    Geometry is in the table's frame, so the camera's angle and distance hardly show in it.
    """
    rays = pixel_rays(frame.calibration, frame.depth.shape)
    valid = frame.depth > 0
    depth = frame.depth
    # Stereo shadows fall on the farther surface, so holes are filled from their far side.
    for _ in range(2):
        depth = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((3, 3))))
    descent = -(rays @ T_table_camera[2, :3].astype(np.float32))
    on_table = float(T_table_camera[2, 3]) / np.maximum(descent, 0.15)
    depth = np.where(depth > 0, depth, on_table)
    points = move_image(T_table_camera, rays * depth[..., None])
    channels = np.empty((*depth.shape, CHANNELS), np.float32)
    channels[..., :3] = (frame.color - np.float32(120)) / 64
    channels[..., XYZ] = np.clip(points * XYZ_PER_METRE, -4, 4)
    channels[..., 6:9] = surface_normals(points)
    channels[..., 9] = np.tanh(points[..., 2] / 0.015)
    channels[..., 10] = valid
    return channels.transpose(2, 0, 1)
