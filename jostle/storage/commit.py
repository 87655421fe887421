"""Writes that either happen whole or leave nothing, wherever the process is killed."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_CLAIM_TRIES = 20


@contextmanager
def staged(area: Path) -> Iterator[Path]:
    """Give an empty folder in `area`, which is removed at the end unless it was published."""
    folder = area / uuid.uuid4().hex
    try:
        with _claimed(folder):
            _remove_abandoned(area)
            folder.mkdir()
            yield folder
    finally:
        _remove(folder)


@contextmanager
def staged_in(folder: Path) -> Iterator[Path]:
    """Stage in a hidden part of a user's folder. The next call clears what a kill left."""
    area = folder / ".jostle-unfinished"
    try:
        with staged(area) as staging:
            yield staging
    finally:
        with suppress(OSError):  # Another writer is using it.
            area.rmdir()


def publish(folder: Path, target: Path) -> None:
    """Sync a staged folder to disk, and rename it into place, by way of a copy on another disk."""
    sync_tree(folder)
    try:
        folder.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with staged_in(target.parent) as near:
            sync_tree(copied := folder.copy_into(near))
            copied.rename(target)
    sync(target.parent)


def sync_tree(folder: Path) -> None:
    for path in folder.rglob("*"):
        sync(path)
    sync(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a file name that no other writer has. That file replaces `path` at the end."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        sync(partial)
    sync(path.parent)


def _claimed(folder: Path) -> AbstractContextManager[object]:
    """Lock a new folder's name. Until then, a writer that is leaving may remove the area."""
    lock = FileLock(folder.with_suffix(".lock"))
    for _ in range(_CLAIM_TRIES):
        with suppress(FileNotFoundError, FileExistsError):
            return lock.acquire()
    return lock.acquire()


def _remove_abandoned(area: Path) -> None:
    """Remove the folders whose lock is free: the system frees a dead writer's lock."""
    for folder in [path for path in area.iterdir() if path.is_dir()]:
        with suppress(Timeout), FileLock(folder.with_suffix(".lock"), timeout=0):
            _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
