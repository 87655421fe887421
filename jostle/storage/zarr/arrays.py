"""Zarr arrays of images, each of which is checked against its checksum whenever it is read.

Zarr reads a missing chunk as zeros, so without the check a lost label would mean "no objects".
`zarr` is imported late, since commands that read only records should not wait for it.
"""

import copy
import json
import threading
import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import StoreError
from jostle.storage.zarr.groups import METADATA

if TYPE_CHECKING:
    import zarr

_FUSED_PIPELINE = {"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}
"""Zarr's default pipeline takes 0.6 ms longer for each image."""
_ZARR_CONFIG_LOCK = threading.Lock()


def checksum(image: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(image).data)


def write_images(path: Path, images: Array) -> list[int]:
    """Write (T, H, W[, 3]) images, a chunk each, in one file. Returns each image's checksum."""
    import zarr
    from zarr.codecs import BloscCodec

    zarr.create_array(
        path,
        data=images,
        chunks=(1, *images.shape[1:]),
        shards=images.shape,
        # Zstandard would take an eighth less room, and a fifth longer to read.
        compressors=BloscCodec(cname="lz4hc", clevel=3, shuffle="shuffle"),
        dimension_names=("frame", "row", "column", "channel")[: images.ndim],
    )
    return [checksum(image) for image in images]


def read_images(path: Path, checksums: Sequence[int], frames: Sequence[int] | None = None) -> Array:
    """Read the images with these indices, or all. Damage raises a `StoreError`."""
    from zarr.buffer.cpu import NDBuffer

    indices = range(len(checksums)) if frames is None else frames
    try:
        array = _open_array(path)
        images = np.empty((len(indices), *array.shape[1:]), array.dtype)
        for index, image in zip(indices, images, strict=True):
            array.get_basic_selection(index, out=NDBuffer(image))
    except (OSError, ValueError, RuntimeError, LookupError, TypeError, MemoryError) as error:
        raise StoreError(f"{path}: missing or damaged ({type(error).__name__})") from error
    for index, image in zip(indices, images, strict=True):
        if checksum(image) != checksums[index]:
            raise StoreError(f"{path}: frame {index} is missing or damaged (wrong checksum)")
    return images


def _open_array(path: Path) -> zarr.Array[Any]:
    """Open an array by copying one with equal metadata: parsing costs as much as a read."""
    import zarr

    array = copy.copy(_prototype((path / METADATA).read_bytes()))
    location = zarr.storage.StorePath(zarr.storage.LocalStore(path, read_only=True))
    object.__setattr__(array, "store_path", location)  # It is a frozen dataclass.
    return zarr.Array(array)


@lru_cache
def _prototype(metadata: bytes) -> zarr.AsyncArray[Any]:
    import zarr

    nowhere = zarr.storage.StorePath(zarr.storage.MemoryStore())
    # The config is the whole process's, so the user's own is put back.
    with _ZARR_CONFIG_LOCK, zarr.config.set(_FUSED_PIPELINE):
        return zarr.AsyncArray(json.loads(metadata), nowhere)
