"""Stabilisation: take changes of exposure, and knocks to the camera, out of a run of frames."""

from dataclasses import replace

import cv2
import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.tracking.relocalization import has_panned, relocated
from jostle.tracking.rigid_motion import ransac_motion
from jostle.vision.flow import optical_flow
from jostle.vision.masks import area_scale, dilate, erode
from jostle.vision.points import resize_frame
from jostle.vision.table import Table, find_table

_LEAST_DEPTH_SHARE = 0.05
_LEAST_BRIGHTNESS = 6
_BETTER_FIT = 0.4
_TILT = 0.005
"""A change in the table's inverse depth, in 1/m, that noise does not make: 3 mm at 0.8 m."""


def working_frame(frame: Frame) -> Frame:
    """With no more pixels than 640x480, which is what motion is judged at."""
    scale = area_scale(frame.depth.shape) ** -0.5
    return resize_frame(frame, scale) if scale < 1 else frame


class Steadier:
    """Gives all frames one exposure, and tables whose frame is the first one's."""

    def __init__(self, exposure: Frame | None = None) -> None:
        """The exposure is that of this frame, or else the first's."""
        self._exposure = exposure
        self._last: Frame | None = None
        self._table: Table | None = None

    def steady(self, frame: Frame) -> tuple[Frame, Table] | None:
        """None if the frame is dark or shows no table. The table changes only with a knock."""
        if (frame.depth > 0).mean() < _LEAST_DEPTH_SHARE or frame.color.mean() < _LEAST_BRIGHTNESS:
            return None
        last, table = self._last, self._table
        if reference := last or self._exposure:
            frame = _exposed_like(frame, reference)
        if last is None or table is None:
            table = find_table(frame)
        elif (followed := _followed(table, last, frame)) is None:
            return None
        else:
            frame, table = _posed(frame, followed, last, table), followed
        if table is None:
            return None
        self._last, self._table = frame, table
        return frame, table


def _posed(frame: Frame, table: Table, last: Frame, last_table: Table) -> Frame:
    """With the pose that the camera now has, which after a knock is not the calibrated one."""
    if last.calibration.T_world_camera is None:
        return frame
    T_world_table = last.calibration.T_world_camera @ np.linalg.inv(last_table.T_table_camera)
    calibration = replace(frame.calibration, T_world_camera=T_world_table @ table.T_table_camera)
    return replace(frame, calibration=calibration)


def _exposed_like(frame: Frame, other: Frame) -> Frame:
    ours, theirs = (each.color[::8, ::8].reshape(-1, 3).astype(float) for each in (frame, other))
    unclipped = ((ours > 5) & (ours < 250) & (theirs > 5) & (theirs < 250)).all(axis=1)
    if unclipped.mean() < 0.05:
        return frame
    gains = np.median(theirs[unclipped] / ours[unclipped], axis=0)
    if np.abs(gains - 1).max() < 0.03:
        return frame
    return replace(frame, color=cv2.transform(frame.color, np.diag(gains)))


def _followed(table: Table, before: Frame, after: Frame) -> Table | None:
    """The table as the later frame sees it."""
    scale = min(320 / before.depth.shape[1], 1)
    first, second = resize_frame(before, scale), resize_frame(after, scale)
    tilted = _tilt(table, first, second) > _TILT
    points, known = table.points(first), first.depth > 0
    bare = known & ~dilate(erode(known & (points[..., 2] > 0.005), 1), 5)
    flow = optical_flow(first.color, second.color)
    # Sought apart, since the objects' strong corners would crowd out the table's faint ones.
    starts, ends, gains = _matches(first, second, flow, bare)
    # A pushed object takes its corners along. Only the camera moves those of the table too.
    moved = gains > _BETTER_FIT
    flowed = moved.sum() > max(0.4 * len(moved), 15)
    if not (tilted or flowed or has_panned(first, second, table)):
        return table
    if (found := find_table(after)) is None:
        return None
    others = _matches(first, second, flow, known & ~bare)
    starts, ends = np.vstack([starts[moved], others[0]]), np.vstack([ends[moved], others[1]])
    seen = second.depth[*ends.T] > 0
    if seen.sum() >= 8:
        end = found.points(second)[*ends[seen].T]
        T_old_new = ransac_motion(end, points[*starts[seen].T], planar=True)
    else:
        T_old_new = np.eye(4)
    T_old_new = relocated(first, table, second, found, T_old_new)
    outline = apply(T_old_new, np.pad(found.outline, ((0, 0), (0, 1))))[:, :2]
    return Table(T_old_new @ found.T_table_camera, outline.astype(np.float32))


def _matches(first: Frame, second: Frame, flow: Array, mask: Mask) -> tuple[Array, Array, Array]:
    """The (N, 2) rows and columns of corners in the mask, and of where the flow takes them; and
    by how many grey levels that fits better than staying. On a plain table, flow is noise."""
    here, there = (
        cv2.GaussianBlur(cv2.cvtColor(each.color, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
        for each in (first, second)
    )
    corners = cv2.goodFeaturesToTrack(here, 200, 0.01, 8, mask=mask.astype(np.uint8))
    starts = np.reshape([] if corners is None else corners, (-1, 2)).astype(int)[:, ::-1]
    last = np.subtract(here.shape, 1)
    ends = np.rint(starts + flow[*starts.T][:, ::-1]).astype(int).clip(0, last)
    around = np.mgrid[-3:4, -3:4].reshape(2, -1).T[:, None]
    ours, stayed, went = (
        image[*(spots + around).clip(0, last).T]
        for image, spots in ((here, starts), (there, starts), (there, ends))
    )
    return starts, ends, (np.abs(ours - stayed) - np.abs(ours - went)).mean(axis=1)


def _tilt(table: Table, before: Frame, after: Frame) -> float:
    """The largest change of the table top's inverse depth, by its median in each of 9 tiles."""
    bare = (before.depth > 0) & (after.depth > 0) & (np.abs(table.points(before)[..., 2]) < 0.008)
    change = 1 / np.maximum(after.depth, 0.01) - 1 / np.maximum(before.depth, 0.01)
    rows, columns = (np.arange(side) * 3 // side for side in bare.shape)
    tiles = 3 * rows[:, None] + columns
    medians = [
        abs(np.median(change[chosen]))
        for tile in range(9)
        if (chosen := bare & (tiles == tile)).sum() > 0.02 * bare.size
    ]
    # An arm may fill a tile or two.
    return float(np.quantile(medians, 0.7)) if medians else 0.0
