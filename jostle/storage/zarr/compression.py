"""Choose the Zarr codecs that make an array of images as small as PNG files, or smaller.

The codecs of the Zarr 3 specification cannot: none predicts a pixel from its neighbour. So colour
and depth go through `numcodecs.delta`, which `zarr` reads with no plug-in.
"""

import io
import warnings
from typing import Any

import numpy as np
from PIL import Image

from jostle.core.arrays import Array

warnings.filterwarnings("ignore", "Numcodecs codecs are not in the Zarr version 3 specification")

_LEVELS = 1, 9, 16
"""Zstandard's. Each takes about six times as long as the last."""
_CLEARLY_LESS = 0.96


def codecs_for(images: Array, photographic: bool) -> dict[str, Any]:
    """For `zarr.create_array`. They are tried on a band of each of (T, H, W[, 3]) images."""
    from numcodecs import Zstd
    from zarr.codecs import TransposeCodec, ZstdCodec
    from zarr.codecs.numcodecs import Delta

    if not photographic:
        return {"compressors": ZstdCodec(level=9)}
    filters: list[Any] = [Delta(dtype=images.dtype.str)]
    rows = np.arange(images.shape[1])
    Image.fromarray(sample := images[rows * len(images) // len(rows), rows]).save(
        png := io.BytesIO(), "png"
    )
    if sample.ndim == 3:
        filters, sample = [TransposeCodec(order=(0, 3, 1, 2)), *filters], sample.transpose(2, 0, 1)
    differences = np.diff(sample.ravel(), prepend=sample.dtype.type(0))
    chosen, least = _LEVELS[0], np.inf
    for level in _LEVELS:
        if (size := len(Zstd(level).encode(differences))) < _CLEARLY_LESS * least:
            chosen, least = level, size
        if least < _CLEARLY_LESS * png.tell():
            break
    return {"filters": filters, "compressors": ZstdCodec(level=chosen)}
