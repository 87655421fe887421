"""Point clouds and resampling of RGB-D frames."""

from dataclasses import replace

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, Frame

type Window = tuple[slice, slice]
"""A window gives its rows, and then its columns."""


def pixel_rays(calibration: Calibration, shape: tuple[int, ...]) -> Array:
    """Give the camera-frame point that each pixel would show at depth 1, as (H, W, 3) float32."""
    rays = np.ones((shape[0], shape[1], 3), np.float32)
    rays[..., 0] = (np.arange(shape[1]) - calibration.cx) / calibration.fx
    rays[..., 1] = ((np.arange(shape[0]) - calibration.cy) / calibration.fy)[:, None]
    return rays


def camera_points(frame: Frame) -> Array:
    """Give (H, W, 3) float32 points in the camera frame; the origin where there is no reading."""
    return pixel_rays(frame.calibration, frame.depth.shape) * frame.depth[..., None]


def move_image(T_a_b: Array, points_b: Array) -> Array:
    """Move an (H, W, 3) image of points from frame b to frame a."""
    return cv2.transform(points_b, T_a_b[:3])


def world_points(frame: Frame) -> Array:
    """Give a posed frame's (H, W, 3) points in the world. They mean nothing where depth is 0."""
    assert frame.calibration.T_world_camera is not None
    return move_image(frame.calibration.T_world_camera, camera_points(frame))


def surface_normals(points: Array) -> Array:
    """Give the (H, W, 3) unit normals of an image of points, on the side that the camera sees."""
    x, y, z = cv2.split(cv2.Sobel(points, -1, 0, 1, borderType=cv2.BORDER_REPLICATE))
    u, v, w = cv2.split(cv2.Sobel(points, -1, 1, 0, borderType=cv2.BORDER_REPLICATE))
    # Down x across, plane by plane: several times quicker than numpy's cross of triples.
    normal = y * w - z * v, z * u - x * w, x * v - y * u
    length = np.sqrt(sum(part * part for part in normal)) + 1e-12
    return cv2.merge([part / length for part in normal])


def resize_exact(image: Array, shape: tuple[int, ...]) -> Array:
    """Resize to (H, W) without blending values: for depth, ids and masks."""
    rows = ((np.arange(shape[0]) + 0.5) * image.shape[0] / shape[0]).astype(int)
    columns = ((np.arange(shape[1]) + 0.5) * image.shape[1] / shape[1]).astype(int)
    return image.take(rows, axis=0).take(columns, axis=1)


def resize_frame(frame: Frame, scale: float) -> Frame:
    """Resize a frame, with its calibration, to `scale` times as many pixels each way."""
    height, width = frame.depth.shape
    rows, columns = max(round(height * scale), 1), max(round(width * scale), 1)
    return replace(
        frame,
        color=cv2.resize(frame.color, (columns, rows), interpolation=cv2.INTER_AREA),
        depth=resize_exact(frame.depth, (rows, columns)),
        calibration=frame.calibration.scaled(columns / width, rows / height),
    )


def crop_frame(frame: Frame, window: Window) -> Frame:
    camera = frame.calibration
    camera = replace(camera, cx=camera.cx - window[1].start, cy=camera.cy - window[0].start)
    return replace(frame, color=frame.color[window], depth=frame.depth[window], calibration=camera)


def window_around(mask: Array, margin: int) -> Window:
    """Give the bounding box of a non-empty mask, padded by `margin` pixels within the image."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return (
        slice(max(top - margin, 0), min(top + height + margin, mask.shape[0])),
        slice(max(left - margin, 0), min(left + width + margin, mask.shape[1])),
    )
