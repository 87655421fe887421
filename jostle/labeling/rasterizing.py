"""Rasterise one frame's superpixels ("patches") into its label image."""

from scipy import ndimage

from jostle.core.arrays import Array, LabelImage
from jostle.labeling.boundary_refinement import snapped
from jostle.labeling.preprocessing import Shot
from jostle.tracking.superpixels import Patches
from jostle.vision.points import resize_exact, window_around

_FILL_PX = 6


def paint(patches: Patches, id_of: Array, shot: Shot, color: Array) -> LabelImage:
    """`id_of` is by the patches' names. The result has the size of the full `color`."""
    ids = id_of[patches.names][patches.image]
    if ids.any():
        window = window_around(ids > 0, _FILL_PX)
        gaps, nearest = ndimage.distance_transform_edt(
            patches.image[window] == 0, return_indices=True
        )
        ids[window] = ids[window][*nearest] * (shot.foreground[window] & (gaps <= _FILL_PX))
    return snapped(resize_exact(ids, color.shape[:2]), color)
