"""From one frame's patches to its label image."""

import numpy as np
from scipy import ndimage
from skimage.measure import label as connected

from jostle.core.arrays import Array, LabelImage
from jostle.labeling.edges import snapped
from jostle.labeling.viewing import Shot
from jostle.vision.masks import overlaps
from jostle.vision.motion.patches import Patches
from jostle.vision.points import resize_exact, window_around

_CRUMB_PX = 300
_CRUMB_SHARE = 0.15
_FILL_PX = 6


def paint(patches: Patches, id_of: Array, shot: Shot, color: Array) -> LabelImage:
    """`id_of` is by the patches' names. The result has the size of the full `color`."""
    ids = id_of[patches.names][patches.image]
    if ids.any():
        window = window_around(ids > 0, _FILL_PX)
        ids[window] = _without_crumbs(ids[window], shot.detections[window])
        gaps, nearest = ndimage.distance_transform_edt(
            patches.image[window] == 0, return_indices=True
        )
        ids[window] = ids[window][*nearest] * (shot.foreground[window] & (gaps <= _FILL_PX))
    return snapped(resize_exact(ids, color.shape[:2]), color)


def _without_crumbs(ids: LabelImage, detections: LabelImage) -> LabelImage:
    """A stray bit of one object, inside another's detection, was carried there by mistake."""
    pieces = connected(ids.astype(np.int64) * (int(detections.max()) + 1) + detections * (ids > 0))
    areas, totals = np.bincount(pieces.ravel()), np.bincount(ids.ravel())
    owner, home = np.zeros((2, len(areas)), np.uint16)
    owner[pieces], home[pieces] = ids, detections
    claims = overlaps(detections, ids)
    claims[:, 0] = 0
    main = claims.argmax(axis=1).astype(np.uint16)[home]
    stray = (areas < _CRUMB_PX) & (areas < _CRUMB_SHARE * claims[home, main]) & (home > 0)
    # All that shows of a half-hidden object is no stray.
    stray &= (areas < 0.5 * totals[owner]) | (areas < _CRUMB_PX / 3)
    return np.where(stray & (owner > 0), main, owner)[pieces]
