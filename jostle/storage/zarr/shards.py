"""Read single images of a store's arrays, straight from their shard.

The `zarr` package gives the same pixels in three times as long, which is slower than PNG files,
and takes all threads' reads through one event loop.
"""

import json
import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numcodecs import CRC32C, Blosc, Zstd

from jostle.core.arrays import Array

_ENTRY = struct.Struct("<QQ")
"""A chunk's offset and length. The shard ends with one an image, and then 4 bytes of checksum."""
_ALL_ZERO = 2**64 - 1
_COMPRESSORS = {"zstd": Zstd(), "blosc": Blosc()}


def read_chunks(path: Path, metadata: bytes, indices: Sequence[int]) -> Array:
    """As Zarr does, it reads what is missing as zeros: the caller's checksums must catch that."""
    array = json.loads(metadata)
    count, *shape = array["shape"]
    codecs = {each["name"]: each for each in array["codecs"][0]["configuration"]["codecs"]}
    images = np.zeros((len(indices), *shape), array["data_type"])
    shard = path.joinpath("c", *"0" * images.ndim)
    if not shard.exists():
        return images
    with shard.open("rb") as file:
        entries = file.seek(-count * _ENTRY.size - 4, os.SEEK_END)
        table = bytes(CRC32C().decode(file.read()))
        for image, index in zip(images, indices, strict=True):
            offset, length = _ENTRY.unpack_from(table, range(count)[index] * _ENTRY.size)
            if offset != _ALL_ZERO:
                if offset + length > entries:
                    raise ValueError("a chunk lies outside its shard")
                file.seek(offset)
                _decode(file.read(length), codecs, image)
    return images


def _decode(chunk: bytes, codecs: dict[str, Any], image: Array) -> None:
    (compressor,) = (_COMPRESSORS[name] for name in codecs.keys() & _COMPRESSORS.keys())
    values = np.empty(image.size, image.dtype)
    compressor.decode(chunk, values.view(np.uint8))
    if "numcodecs.delta" in codecs:
        np.cumsum(values, dtype=values.dtype, out=values)
    if "transpose" in codecs:
        for channel, plane in enumerate(values.reshape(-1, *image.shape[:2])):
            image[..., channel] = plane
    else:
        image[:] = values.reshape(image.shape)
