"""Zarr arrays of images, each of which is checked against its checksum whenever it is read.

Zarr reads a missing chunk as zeros, so without the check a lost label would mean "no objects".
`zarr` is imported late, since commands that read only records should not wait for it.
"""

import copy
import json
import threading
import zlib
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import StoreError
from jostle.core.sequences import LazySequence
from jostle.storage.zarr.groups import METADATA

if TYPE_CHECKING:
    import zarr

_FUSED_PIPELINE = {"codec_pipeline.path": "zarr.core.codec_pipeline.FusedCodecPipeline"}
"""Zarr's default pipeline takes 0.6 ms longer for each image."""
_ZARR_CONFIG_LOCK = threading.Lock()
_SHARD_FRAMES, _SHARD_BYTES = 64, 32_000_000
"""A shard holds at most so many images and raw bytes, since it is written from memory."""


def checksum(image: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(image).data)


class ArrayWriter:
    """A writer fills a group's arrays an image at a time, and holds one shard of each."""

    def __init__(self, folder: Path, count: int) -> None:
        """Each array that gets an image must get `count` of them, all of one shape."""
        self._folder, self._count = folder, count
        self._arrays: dict[str, tuple[zarr.Array[Any], Array]] = {}
        self._checksums: dict[str, list[int]] = {}

    def add(self, key: str, image: Array) -> None:
        """Append a (H, W[, 3]) image to the array of this name."""
        if key not in self._arrays:
            self._arrays[key], self._checksums[key] = self._create(key, image), []
        (array, shard), checksums = self._arrays[key], self._checksums[key]
        if image.shape != shard.shape[1:] or len(checksums) == self._count:
            raise ValueError(f"{key}: image {len(checksums)} does not fit in {array.shape}")
        place = len(checksums) % len(shard)
        shard[place] = image
        checksums.append(checksum(shard[place]))
        if place + 1 == len(shard) or len(checksums) == self._count:
            array[len(checksums) - place - 1 : len(checksums)] = shard[: place + 1]

    def finish(self) -> dict[str, list[int]]:
        """Return the checksum of each image of each array, once all are written."""
        for key, checksums in self._checksums.items():
            if len(checksums) < self._count:
                raise ValueError(f"{key}: it got {len(checksums)} of {self._count} images")
        return self._checksums

    def _create(self, key: str, image: Array) -> tuple[zarr.Array[Any], Array]:
        import zarr
        from zarr.codecs import BloscCodec

        length = min(self._count, _SHARD_FRAMES, max(_SHARD_BYTES // image.nbytes, 1))
        array = zarr.create_array(
            self._folder / key,
            shape=(self._count, *image.shape),
            dtype=image.dtype,
            chunks=(1, *image.shape),
            shards=(length, *image.shape),
            # Zstandard would take an eighth less room, and a fifth longer to read.
            compressors=BloscCodec(cname="lz4hc", clevel=3, shuffle="shuffle"),
            dimension_names=("frame", "row", "column", "channel")[: image.ndim + 1],
        )
        return array, np.empty((length, *image.shape), image.dtype)


def lazy_images(path: Path, checksums: Sequence[int]) -> LazySequence[Array]:
    """Open an array as a sequence that reads an image when it is asked for."""
    return LazySequence(len(checksums), partial(read_image, path, checksums))


def read_image(path: Path, checksums: Sequence[int], index: int) -> Array:
    return read_images(path, checksums, [index])[0]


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
