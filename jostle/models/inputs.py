"""What the networks see of a frame."""

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.models.configs import Encoding, Size
from jostle.vision.points import camera_points, move_image, pixel_rays, surface_normals
from jostle.vision.table import plane_depth

CHANNELS = {"table": 11, "camera": 6, "color": 3, "relief": 11, "range": 3, "sensed": 5}
XYZ = slice(3, 6)
XYZ_PER_METRE = 5.0
"""The `table` encoding's XYZ channels hold metres times this."""
IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406])
IMAGENET_SD = 255 * np.array([0.229, 0.224, 0.225])

WORKING_PIXELS = {"small": 320 * 240, "paper": 640 * 480}


def working_scale(shape: tuple[int, ...], size: Size = "small") -> float:
    """Give the factor that brings an image of this shape down to the input of a network's size."""
    return min(1.0, (WORKING_PIXELS[size] / (shape[0] * shape[1])) ** 0.5)


def encode(encoding: Encoding, frame: Frame, T_table_camera: Array) -> Array:
    """Encode a frame as (C, H, W) float32. `camera` is colour and XYZ, as in the papers."""
    if encoding in ("table", "relief"):
        return _rgbd_channels(frame, T_table_camera, relief=encoding == "relief")
    if encoding == "range":  # The primitive-shape paper's: 0.5 to 1.5 m as grey.
        return imagenet_channels(cv2.merge([np.rint(255 * (frame.depth - 0.5).clip(0, 1))] * 3))
    color = imagenet_channels(frame.color)
    if encoding == "color":
        return color
    if encoding == "sensed":  # An end-to-end network works out its own geometry.
        focal = np.full_like(frame.depth, (frame.calibration.fx + frame.calibration.fy) / 2)
        return np.concatenate([color, [frame.depth, focal]])
    return np.concatenate([color, camera_points(frame).transpose(2, 0, 1)])


def imagenet_channels(color: Array) -> Array:
    affine = np.column_stack([np.diag(1 / IMAGENET_SD), -IMAGENET_MEAN / IMAGENET_SD])
    return cv2.transform(color.astype(np.float32), affine).transpose(2, 0, 1)


def _rgbd_channels(frame: Frame, T_table_camera: Array, relief: bool) -> Array:
    """Give (11, H, W) float32: colour, XYZ, normals, height near the table, and depth validity.

    Geometry is in the table's frame, so the camera's angle and distance hardly show in it.
    With `relief`, how far each pixel stands out from those around it takes the place of colour.
    """
    rays = pixel_rays(frame.calibration, frame.depth.shape)
    valid = frame.depth > 0
    depth = frame.depth
    # Stereo shadows fall on the farther surface, so holes are filled from their far side.
    for _ in range(2):
        depth = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((3, 3))))
    depth = np.where(depth > 0, depth, plane_depth(rays, T_table_camera, 0.15))
    points = move_image(T_table_camera, rays * cv2.merge([depth] * 3))
    if relief:
        rises = [(cv2.blur(depth, (side, side)) - depth) / (0.0006 * side) for side in (5, 11, 25)]
        color = np.tanh(cv2.merge(rises))
    else:
        color = cv2.addWeighted(frame.color, 1 / 64, frame.color, 0, -120 / 64, dtype=cv2.CV_32F)
    near_table = np.tanh(points[..., 2] / 0.015)
    xyz = np.clip(points * XYZ_PER_METRE, -4, 4)
    parts = [color, xyz, surface_normals(points), near_table, valid.astype(np.float32)]
    return cv2.merge(parts).transpose(2, 0, 1)
