"""What can be said of a recording's file without the SDK, whose own errors are obscure."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from jostle.core.errors import CameraError, InputError, blaming

SUFFIXES = (".bag", ".db3")
_BAG, _SQLITE = b"#ROSBAG V2.0", b"SQLite format 3"
_WRITE_AHEAD = 2


@contextmanager
def checked_link(path: Path) -> Iterator[Path]:
    """Check a recording, and yield a name that the SDK takes: it goes by the lower-case suffix."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open("rb") as file:
        head = file.read(100)
    if len(head) < 100 or not head.startswith((_BAG, _SQLITE)):
        raise InputError(f"{path}: not a RealSense recording" if head else f"{path}: it is empty")
    if head.startswith(_SQLITE):
        page, pages = struct.unpack_from(">H10xI", head, 16)
        if path.stat().st_size < page * pages:
            raise InputError(f"{path}: it is cut off")
    with TemporaryDirectory() as folder:
        link = Path(folder, "recording.bag" if head.startswith(_BAG) else "recording.db3")
        if head.startswith(_SQLITE) and head[18] == _WRITE_AHEAD:
            # SQLite would follow a link, and leave its own files beside such a database.
            for log in ("", "-wal"):
                if (part := Path(f"{path.resolve()}{log}")).exists():
                    part.copy(f"{link}{log}")
        else:
            link.symlink_to(path.absolute())
        yield link


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    """Blame the file for whatever goes wrong while the SDK reads it."""
    try:
        with blaming(path):
            yield
    except CameraError as error:
        raise InputError(f"{path}: it is damaged, or not a RealSense recording: {error}") from None
