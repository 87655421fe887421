"""Take changes of exposure, and knocks to the camera, out of a run of frames."""

from dataclasses import replace

import cv2
import numpy as np

from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.vision.flow import optical_flow
from jostle.vision.masks import area_scale
from jostle.vision.motion.fitting import consensus
from jostle.vision.points import resize_frame
from jostle.vision.table import Table, find_table

_LEAST_DEPTH_SHARE = 0.05
_LEAST_BRIGHTNESS = 6
_TILT = 0.005
"""A change in the table's inverse depth, in 1/m, that noise does not make: 3 mm at 0.8 m."""


def working_frame(frame: Frame) -> Frame:
    """With no more pixels than 640x480, which is what motion is judged at."""
    scale = area_scale(frame.depth.shape) ** -0.5
    return resize_frame(frame, scale) if scale < 1 else frame


class Steadier:
    """Gives each frame the first one's exposure, and a table whose frame is the first one's."""

    def __init__(self) -> None:
        self._last: Frame | None = None
        self._table: Table | None = None

    def steady(self, frame: Frame) -> tuple[Frame, Table] | None:
        """None if the frame is dark or shows no table. The table changes only with a knock."""
        if (frame.depth > 0).mean() < _LEAST_DEPTH_SHARE or frame.color.mean() < _LEAST_BRIGHTNESS:
            return None
        last, table = self._last, self._table
        if last is None or table is None:
            table = find_table(frame)
        else:
            frame = _exposed_like(frame, last)
            table = _followed(table, last, frame)
        if table is None:
            return None
        self._last, self._table = frame, table
        return frame, table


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
    grey = cv2.GaussianBlur(cv2.cvtColor(first.color, cv2.COLOR_RGB2GRAY), (0, 0), 1)
    corners = cv2.goodFeaturesToTrack(grey, 300, 0.01, 5, mask=(first.depth > 0).astype(np.uint8))
    columns, rows = np.reshape([] if corners is None else corners, (-1, 2)).astype(int).T
    start = table.points(first)[rows, columns]
    offsets = optical_flow(first.color, second.color)[rows, columns]
    moving, low = np.linalg.norm(offsets, axis=1) > 0.7, start[:, 2] < 0.005
    # A pushed object takes its corners along. Only the camera moves those of the table too.
    if not tilted and not (moving.sum() > 0.7 * len(moving) and (moving & low).sum() > 40):
        return table
    if (found := find_table(after)) is None:
        return None
    to_rows = np.rint(rows + offsets[:, 1]).astype(int).clip(0, grey.shape[0] - 1)
    to_columns = np.rint(columns + offsets[:, 0]).astype(int).clip(0, grey.shape[1] - 1)
    seen = second.depth[to_rows, to_columns] > 0
    if seen.sum() >= 8:
        end = found.points(second)[to_rows, to_columns]
        T_old_new = consensus(end[seen], start[seen], planar=True)
    else:
        T_old_new = np.eye(4)
    outline = apply(T_old_new, np.pad(found.outline, ((0, 0), (0, 1))))[:, :2]
    return Table(T_old_new @ found.T_table_camera, outline.astype(np.float32))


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
