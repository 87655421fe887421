"""Choose the Zarr codecs that make an array of images as small as PNG files, or smaller.

The codecs of the Zarr 3 specification cannot: none predicts a pixel from its neighbour. So colour
and depth go through `numcodecs.delta`, which `zarr` reads with no plug-in.
"""

import warnings
from typing import Any

import numpy as np

from jostle.core.arrays import Array

warnings.filterwarnings("ignore", "Numcodecs codecs are not in the Zarr version 3 specification")

_QUICK, _THOROUGH = 1, 16
"""Zstandard's levels. On noise, those between do worse than either."""
_WORTH_THE_TIME = 0.97


def codecs_for(images: Array, photographic: bool) -> dict[str, Any]:
    """For `zarr.create_array`. They are tried on the first of (T, H, W) or (T, H, W, 3) images."""
    from numcodecs import Zstd
    from zarr.codecs import TransposeCodec, ZstdCodec
    from zarr.codecs.numcodecs import Delta

    if not photographic:
        return {"compressors": ZstdCodec(level=9)}
    delta, first = Delta(dtype=images.dtype.str), images[0]
    if first.ndim == 2:
        ways: list[tuple[list[Any], Array]] = [([], first), ([delta], _differences(first))]
    else:
        planes = [TransposeCodec(order=(0, 3, 1, 2)), delta]
        along = _differences(first.transpose(2, 0, 1))
        # A real camera's noise is much alike in its three channels.
        across = [*planes, TransposeCodec(order=(0, 2, 3, 1)), delta]
        ways = [(planes, along), (across, _differences(along.transpose(1, 2, 0)))]
    sized = [(len(Zstd(_QUICK).encode(image.copy())), filters, image) for filters, image in ways]
    quick, filters, image = min(sized, key=lambda each: each[0])
    thorough = len(Zstd(_THOROUGH).encode(image.copy())) < _WORTH_THE_TIME * quick
    return {"filters": filters, "compressors": ZstdCodec(level=_THOROUGH if thorough else _QUICK)}


def _differences(image: Array) -> Array:
    return np.diff(image.ravel(), prepend=image.dtype.type(0)).reshape(image.shape)
