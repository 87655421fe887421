"""What the labeller cannot vouch for."""

import numpy as np

from jostle.core.arrays import LabelImage, Mask
from jostle.core.box import Box
from jostle.core.frame import Frame
from jostle.labeling.settings import LabelingSettings
from jostle.vision.masks import area_scale, grown, shares, shrunk
from jostle.vision.points import camera_points, move_image
from jostle.vision.table import Table

_RAISED_M = 0.012
_LEAST_DEPTH_SHARE = 0.05
"""With less depth than this the segmenter is blind, and finding nothing means nothing."""
_WORKSPACE_MARGIN_M = 0.01


def unsure_pixels(
    frame: Frame,
    ids: LabelImage,
    doubted: set[int],
    table: Table,
    workspace: Box | None,
    settings: LabelingSettings,
) -> Mask:
    """Doubted ids, specks, things outside the workspace, and things on the table with no id."""
    if (frame.depth > 0).mean() < _LEAST_DEPTH_SHARE:
        return np.ones(ids.shape, bool)
    bad = np.bincount(ids.ravel()) < settings.least_label_px * area_scale(ids.shape)
    bad[[label for label in doubted if label < len(bad)]] = True
    T_world_camera = frame.calibration.T_world_camera
    if workspace is not None and T_world_camera is not None:
        points = move_image(T_world_camera, camera_points(frame))
        outside = (frame.depth > 0) & ~workspace.contains(points, _WORKSPACE_MARGIN_M)
        bad |= shares(ids, outside) > 0.5
    bad[0] = False
    missed = table.over(frame) & (table.points(frame)[..., 2] > _RAISED_M) & (ids == 0)
    # Depth spills a pixel or two over every edge; only what is thicker than that was missed.
    return grown(bad[ids], 2) | grown(shrunk(missed, 2), 5)
