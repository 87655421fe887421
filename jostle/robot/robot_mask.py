"""Which pixels of a frame show the robot itself, by its joint state and the measured depth."""

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.robot.body import Body
from jostle.robot.hand import Spheres
from jostle.vision.masks import connected, dilate, shares
from jostle.vision.points import pixel_rays, world_points

_DEPTH_ERROR_M = 0.005
"""A reading of the robot may lie this far before or behind its spheres."""
_STEP_M = 0.015
"""Depth that changes by more than this across three pixels parts two surfaces."""
_ABOVE_TABLE_M = 0.02
"""The base's spheres reach into the table, so what is lower than this may be lying on it."""


def robot_mask(frame: Frame, body: Body, joints: Array, opening: float) -> Mask:
    """Mask the robot in a posed frame whose world has the table top at z = 0.

    The collision spheres are wider than the robot, so a pixel counts only if its measured point
    lies in one. That leaves out what is in front of the robot, and what shows beside or behind it.
    """
    outline, inside = _hits(frame, body.with_base(joints, opening))
    if not inside.any():
        return inside
    unread = frame.depth == 0
    raised = ~unread & (world_points(frame)[..., 2] > _ABOVE_TABLE_M)
    # A surface that lies mostly outside the spheres is an object's, though it reaches into them.
    steps = cv2.morphologyEx(frame.depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _STEP_M
    surfaces = connected(raised & ~steps)
    foreign = (surfaces > 0) & (shares(surfaces, inside) < 0.5)[surfaces]
    robot = inside & raised & ~dilate(foreign, 2)
    # A hole in the depth counts if only the robot surrounds it. One beside it may be its shadow.
    holes = connected(unread)
    others = holes[~outline | dilate(~unread & ~robot, 1)]
    return robot | (unread & ~np.isin(holes, others))


def _hits(frame: Frame, spheres: Spheres) -> tuple[Mask, Mask]:
    """Mask the pixels whose rays meet a sphere, and those whose readings lie in one."""
    camera, depth = frame.calibration, frame.depth
    rays = pixel_rays(camera, depth.shape)
    outline, inside = np.zeros(depth.shape, bool), np.zeros(depth.shape, bool)
    centres = spheres.moved(camera.T_camera_world).centres
    for centre, radius in zip(centres, spheres.radii, strict=True):
        # The ray x = a z meets the sphere only if it meets its circle in the x-z plane. So for y.
        rows, columns = (
            np.flatnonzero(np.abs(centre[axis] - slopes * centre[2]) < radius * np.hypot(1, slopes))
            for axis, slopes in ((1, rays[:, 0, 1]), (0, rays[0, :, 0]))
        )
        if not len(rows) or not len(columns):
            continue
        window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        lengths = np.square(rays[window]).sum(axis=-1)
        middle = rays[window] @ centre / lengths
        half_squared = middle**2 - (centre @ centre - radius**2) / lengths
        half = np.sqrt(half_squared.clip(0))
        met = (half_squared > 0) & (middle + half > 0)
        outline[window] |= met
        inside[window] |= met & (np.abs(depth[window] - middle) < half + _DEPTH_ERROR_M)
    return outline, inside & (depth > 0)
