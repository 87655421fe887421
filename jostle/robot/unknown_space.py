"""Where a thing that gives no depth, such as a glass bottle, could be standing."""

import cv2
import numpy as np

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Frame
from jostle.robot.hand import Spheres
from jostle.vision.depth_filters import BORDER
from jostle.vision.masks import connected, dilate, erode, shares, without_small
from jostle.vision.points import move_image, pixel_rays, world_points
from jostle.vision.visibility import under_table

_LEVEL = 0.01
_NARROWEST_M = 0.015
"""A hole narrower than this is one of the sensor's own dropouts."""
_SLENDEREST = 10
"""Nothing stands that is more than this many times as tall as it is wide."""
_LARGEST_GLASS_M2 = 0.05
"""If a hole surrounds a larger area than this, that area is the table itself."""
_MIN_UNEXPLAINED_RIM = 0.25
"""A region counts as glass if more than this share of its outline is an unexplained hole."""
_OVERHANG_M = 0.02
"""A thing whose top is never seen may be this much wider, all round, than what is seen of it."""
_BASELINE_M = 0.1
"""No depth camera for a table has its two views farther apart than this."""
_EDGE_PX, _GAP_PX = 3, 3


def shadows(frame: Frame, raised: Mask) -> Mask:
    """Return where seen things explain a hole: at their edges, and along the image's rows as far as
    they could hide the table from the sensor's second view."""
    falls = -_world_rays(frame)[..., 2]
    table = falls.clip(0) / _eye(frame)[2]
    nearness: Array = 1 / frame.depth.clip(0.05) - table
    disparity: Array = np.where(raised, nearness, 0).astype(np.float32)
    # A lone reading, as off a highlight on glass, casts no shadow.
    disparity = cv2.morphologyEx(disparity, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    width = np.float32(frame.calibration.fx * _BASELINE_M) * disparity
    columns = np.arange(raised.shape[1], dtype=np.float32)
    rightwards = np.maximum.accumulate(columns + width, axis=1) > columns
    leftwards = np.minimum.accumulate((columns - width)[:, ::-1], axis=1)[:, ::-1] < columns
    return dilate(raised | rightwards | leftwards, _EDGE_PX)


def silhouette(spheres: Spheres, frame: Frame) -> Mask:
    """Return the pixels that the spheres cover."""
    camera, image = frame.calibration, np.zeros(frame.depth.shape, np.uint8)
    centres = spheres.moved(camera.T_camera_world).centres
    ahead = centres[:, 2] > spheres.radii
    radii = camera.fx * spheres.radii[ahead] / centres[ahead, 2]
    for (u, v), radius in zip(camera.project(centres[ahead]), radii, strict=True):
        cv2.circle(image, (round(u), round(v)), round(radius), 1, cv2.FILLED)
    return image > 0


def in_view(shape: tuple[int, ...]) -> Mask:
    """Return every pixel but those of the border, which cleaned depth lacks."""
    inner, border = np.zeros(shape, bool), round(BORDER * max(shape)) + 1
    inner[border:-border, border:-border] = True
    return inner


def unknown_points(
    frame: Frame, unexplained: Mask, raised: Mask, spots: Array, ceiling: float
) -> Array:
    """Return the (N, 3) tops of what could be behind `unexplained` pixels, over (M, 2) `spots`.

    A hole gives no distance, so its whole cone up to the camera is unseen. But a thing stands on
    something: it is no taller than the tallest column through the hole of which no part is seen
    to be free. Up to that height the whole cone counts, since the thing may lean or overhang.
    """
    below = (frame.depth > 0) & under_table(world_points(frame))
    holes, widths = _wide_holes(frame, unexplained, raised, below)
    if not holes.any():
        return np.zeros((0, 3))
    limits = np.minimum(_SLENDEREST * widths, ceiling)
    heights, met = _columns(frame, holes, below, spots, limits)
    tallest = np.zeros(len(widths))
    np.maximum.at(tallest, met, heights)
    columns = np.column_stack([spots, heights])
    points = [columns[met > 0]]
    # Where a column's top is never seen, neither is how wide the thing is up there.
    topless = columns[(met > 0) & (heights > limits[met] - _LEVEL)]
    for angle in np.linspace(0, 2 * np.pi, 8, endpoint=False).tolist():
        points.append(topless + _OVERHANG_M * np.array([np.cos(angle), np.sin(angle), 0]))
    eye, rays = _eye(frame), _world_rays(frame)[::2, ::2]
    inside = (holes[::2, ::2] > 0) & (rays[..., 2] < 0)
    slopes, tops = rays[inside] / rays[inside][:, 2:], tallest[holes[::2, ::2][inside]]
    highest = min(float(tallest.max()) + _LEVEL / 2, float(eye[2]))
    for height in np.arange(_LEVEL, highest, _LEVEL).tolist():
        points.append(eye + (height - eye[2]) * slopes[tops > height - _LEVEL / 2])
    return np.concatenate(points)


def _wide_holes(
    frame: Frame, unexplained: Mask, raised: Mask, below: Mask
) -> tuple[LabelImage, Array]:
    """Return the holes' ids, and each id's width in metres. Much of a glass shows the table behind
    it, so gaps are closed, and what a hole surrounds is a part of it."""
    pixel = _eye(frame)[2] / frame.calibration.fx
    filled = _closed(unexplained) | _surrounded(frame, unexplained, raised, below, pixel)
    filled &= ~raised
    holes = connected(filled)
    inset = cv2.distanceTransform(filled.astype(np.uint8), cv2.DIST_C, 3)
    widths = np.zeros(holes.max() + 1)
    np.maximum.at(widths, holes[filled], (2 * inset[filled] - 1) * pixel)
    widths[widths < _NARROWEST_M] = 0
    return holes * (widths > 0)[holes], widths


def _closed(mask: Mask) -> Mask:
    return erode(dilate(mask, _GAP_PX), _GAP_PX)


def _surrounded(frame: Frame, unexplained: Mask, raised: Mask, below: Mask, pixel: float) -> Mask:
    """Return the small regions inside an outline of missing depth, with that outline.

    An outline may be completed by an object, its shadow or the image's edge, so it need be
    unexplained only in part.
    """
    walls = _closed((frame.depth <= 0) | unexplained) | raised | ~in_view(raised.shape)
    regions = connected(~walls & ~below)
    regions *= without_small(regions, _LARGEST_GLASS_M2 / pixel**2) == 0
    rims = regions * dilate(walls, 1)
    is_glass = np.zeros(regions.max() + 1, bool)
    rim_shares = shares(rims, dilate(unexplained, _GAP_PX))
    is_glass[1 : len(rim_shares)] = rim_shares[1:] > _MIN_UNEXPLAINED_RIM
    return dilate(is_glass[regions], _GAP_PX)


def _columns(
    frame: Frame, holes: LabelImage, below: Mask, spots: Array, limits: Array
) -> tuple[Array, Array]:
    """Return, over each spot, the first height seen to be free, and the hole met below that.

    Both are 0 where no hole is met. No column is taller than its hole's limit.
    """
    camera, shape = frame.calibration, frame.depth.shape
    T_camera_world = camera.T_camera_world
    # A reading under the table's plane may be the floor, or be bent by glass: it proves nothing.
    believed = (holes == 0) & in_view(shape) & ~below
    depth = np.where(believed, frame.depth, 0)
    feet = spots @ T_camera_world[:3, :2].T + T_camera_world[:3, 3]
    heights, met = np.zeros(len(spots)), np.zeros(len(spots), int)
    rising = np.arange(len(spots))
    for height in np.arange(_LEVEL, float(limits.max()), _LEVEL).tolist():
        points = feet[rising] + height * T_camera_world[:3, 2]
        points[:, 2] = points[:, 2].clip(1e-3)
        pixels: Array = np.rint(camera.project(points)).clip(0, (shape[1] - 1, shape[0] - 1))
        columns, rows = pixels.astype(int).T
        unseen = depth[rows, columns] < points[:, 2]
        rising, hole = rising[unseen], holes[rows[unseen], columns[unseen]]
        met[rising] = np.where(limits[hole] > limits[met[rising]], hole, met[rising])
        heights[rising] = height + _LEVEL
    return np.minimum(heights, limits[met]), met


def _eye(frame: Frame) -> Array:
    return np.array(frame.calibration.T_world_camera)[:3, 3]


def _world_rays(frame: Frame) -> Array:
    """Return each pixel's step in the world for a metre of depth, as (H, W, 3)."""
    turn = np.array(frame.calibration.T_world_camera) * (1, 1, 1, 0)
    return move_image(turn, pixel_rays(frame.calibration, frame.depth.shape))
