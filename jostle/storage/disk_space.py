"""Keep the store's disk from filling."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jostle.core.errors import DiskFull

PARTS = "episodes", "labels", "models", "work"
"""Every store has these folders. Any of them may be a link to another disk."""


def fullest_disk(store: Path) -> tuple[float, Path]:
    """Return the gigabytes free on a store's fullest disk, and the store's folder there."""
    parts = (store / part for part in PARTS if (store / part).is_dir())
    disks = {folder.stat().st_dev: folder for folder in (*parts, store)}.values()
    return min((shutil.disk_usage(folder).free / 1e9, folder) for folder in disks)


def check_free_space(store: Path, gigabytes: float) -> None:
    free, folder = fullest_disk(store)
    if free < gigabytes:
        raise DiskFull(
            f"{folder}: the disk has {free:.2f} GB free, under the {gigabytes:g} GB of "
            "run.keep_free_gb"
        )


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """Turn a write that finds no room into `DiskFull`: a quota can run out with no warning."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"{error.filename or folder}: {error.strerror}") from error
        raise


def keep_newest(folder: Path, count: int) -> None:
    """Delete all but the newest members of a folder, whose names must begin with the time."""
    for path in sorted(folder.glob("[0-9]*"))[:-count]:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
