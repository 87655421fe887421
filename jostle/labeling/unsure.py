"""The pixels of a frame that the labeller cannot vouch for."""

from collections.abc import Collection

import numpy as np

from jostle.core.arrays import LabelImage, Mask
from jostle.core.box import Box
from jostle.core.frame import Frame
from jostle.labeling.preprocessing import Shot
from jostle.tracking.doubts import PART
from jostle.vision.checks.offset import DepthOffset
from jostle.vision.masks import area_scale, dilate, erode, shares
from jostle.vision.points import resize_exact, world_points

_WORKSPACE_MARGIN_M = 0.01


def outside(frame: Frame, ids: LabelImage, workspace: Box | None) -> set[int]:
    """The ids that are mostly outside the workspace, if that and the camera's pose are known."""
    ids = resize_exact(ids, frame.depth.shape)
    if workspace is None or frame.calibration.T_world_camera is None:
        return set()
    points = world_points(frame)
    known = ids * (frame.depth > 0)
    beyond = shares(known, ~workspace.contains(points, _WORKSPACE_MARGIN_M)) > 0.5
    return set(np.flatnonzero(beyond).tolist()) - {0}


def displaced(ids: LabelImage, offset: DepthOffset) -> list[int]:
    """The ids whose masks would change much if they were moved by the depth's offset from colour.

    A mask rests on both images, so its place is no surer than that.
    """
    rows, columns = np.nonzero(ids)
    pixels = np.column_stack([columns, rows])
    moved = np.rint(pixels + offset.at(pixels)).astype(int).clip(0, np.subtract(ids.shape[::-1], 1))
    own = ids[rows, columns]
    left = np.bincount(own, ids[moved[:, 1], moved[:, 0]] != own)
    return list(np.flatnonzero(left > PART * np.bincount(own)).tolist())


def unsure_pixels(
    shot: Shot, ids: LabelImage, doubted: Collection[int], parts: Mask, least_px: int
) -> Mask:
    """Doubted ids and parts, specks, voids and what they cut, and whatever has no id."""
    scale = area_scale(ids.shape)
    bad = np.bincount(ids.ravel()) < least_px * scale
    bad[list(doubted)] = True
    void = resize_exact(shot.void(), ids.shape)
    bad[ids[void]] = True
    bad[0] = False
    nameless = (shot.foreground | shot.strange) & (resize_exact(ids, shot.strange.shape) == 0)
    # Snapping moves every edge a little; only what is thicker than that has no id.
    nameless = resize_exact(dilate(erode(nameless, 2), 6), ids.shape)
    mask = bad[ids] | void | resize_exact(dilate(parts, 1), ids.shape)
    return mask | ((dilate(mask, round(2 * scale**0.5)) | nameless) & (ids == 0))
