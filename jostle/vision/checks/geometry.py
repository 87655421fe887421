"""Do a frame's intrinsics and depth describe a scene that a robot could work in?"""

import cv2
import numpy as np

from jostle.core.arrays import Mask
from jostle.core.frame import Frame
from jostle.vision.table import find_table

_SENSOR_SIZES = np.array(
    [
        *((320, 240), (424, 240), (480, 270), (512, 424), (640, 360), (640, 400), (640, 480)),
        *((640, 576), (848, 480), (960, 540), (1024, 768), (1280, 720), (1280, 800)),
        *((1280, 960), (1280, 1024), (1920, 1080)),
    ]
)
_OFF_CENTRE = 0.15
"""A principal point is nearer than this share to the middle of its own uncropped image."""
_ALIKE = 0.06
_FAR_M, _TOO_FAR_M, _WIDE_VIEW_M, _TALL_M = 1.8, 2.4, 2.2, 0.3
_NARROW_VIEW_M, _NEAR_M = 0.3, 0.3


def other_size(frame: Frame) -> str | None:
    """Name the image size that the intrinsics are for, if it is not this one.

    A crop moves the principal point too, but not to the middle of a resized image or of another
    of the usual sizes.
    """
    size = np.array(frame.depth.shape[::-1])
    implied = 2 * np.array([frame.calibration.cx, frame.calibration.cy]) + 1
    if not ((implied > 0) & (implied < 2 * size + 1)).all():
        return "another size"
    across, down = ratios = implied / size
    if np.abs(ratios - 1).max() < _OFF_CENTRE:
        return None
    errors = np.abs(implied / _SENSOR_SIZES - 1).max(axis=1)
    is_usual = errors.min() < _ALIKE
    resized = abs(across / down - 1) < _ALIKE
    if resized or (is_usual and (size == _SENSOR_SIZES).all(axis=1).any()):
        return "{:.0f}x{:.0f}".format(*_SENSOR_SIZES[errors.argmin()] if is_usual else implied)
    return None


def wrong_scale(frame: Frame) -> str | None:
    """Describe the scene that the depth implies, if it is a giant's table or a doll's.

    Units differ by 4 or 10 times. A far camera passes if what it sees is of an ordinary size.
    """
    if not len(readings := frame.depth[frame.depth > 0]):
        return None
    near, typical = np.quantile(readings, (0.1, 0.5))
    width = typical * max(frame.depth.shape) / max(frame.calibration.fx, frame.calibration.fy)
    scene = f"{typical:.3g} m away and {width:.2g} m wide"
    if typical < _NEAR_M and width < _NARROW_VIEW_M:
        return scene
    if near < _FAR_M or width < _WIDE_VIEW_M:
        return None
    if near > _TOO_FAR_M:
        return scene
    if (table := find_table(frame)) is None:
        return None
    heights = np.abs(table.heights(frame)[frame.depth > 0])
    raised = heights[heights > 0.02 * readings]
    if len(raised) > 0.005 * len(heights) and (tall := np.quantile(raised, 0.9)) > _TALL_M:
        return f"{scene}, with things {tall:.1f} m tall"
    return None


def lacks_support(frame: Frame) -> bool:
    """Say whether depth is only islands in one great hole, and none of them is a table."""
    seen = frame.depth > 0
    if not 0.005 < seen.mean() < 0.4:
        return False
    around = _largest(~seen)
    border = np.concatenate([around[0], around[-1], around[:, 0], around[:, -1]])
    if around.mean() < 0.55 or border.mean() < 0.75:
        return False
    if (table := find_table(frame)) is None:
        return True
    # Nothing is seen through a table, and it reaches round what stands on it. A box's face fails.
    heights = table.heights(frame) / (0.004 + 0.006 * frame.depth**2)
    top = _largest(seen & (np.abs(heights) < 1))
    if not top.any() or top.mean() > 0.15:
        return not top.any()
    hull = cv2.convexHull(cv2.findNonZero(top.astype(np.uint8)))
    within = cv2.fillConvexPoly(np.zeros(top.shape, np.uint8), hull, 1) > 0
    above, below = (heights[seen] > 2).mean(), (heights[seen] < -2).mean()
    return not (above > 0.02 and below < 0.05 and within[seen].mean() > 0.6)


def _largest(mask: Mask) -> Mask:
    count, regions, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return regions == 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else mask
