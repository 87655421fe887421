"""Keep what a Ray node of ours writes about itself from growing all night."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BOUNDS = {
    # By default each of Ray's logs may reach 3 GB.
    "RAY_ROTATION_MAX_BYTES": str(2**20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    # And the head remembers 100,000 tasks and as many dead actors.
    "RAY_task_events_max_num_task_in_gcs": "1000",
    "RAY_maximum_gcs_destroyed_actor_cached_count": "100",
}
_MAX_BYTES, _MAX_FILES = 20 * 2**20, 300
_EVERY_S = 60


@contextmanager
def trimming_logs(home: Path) -> Iterator[None]:
    """Trim the logs each minute. Rotation bounds each file, but each new worker has its own."""
    done = threading.Event()

    def keep_trimming() -> None:
        while not done.wait(_EVERY_S):
            for folder in home.glob("session_2*/logs"):
                trim(folder)

    threading.Thread(target=keep_trimming, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def trim(folder: Path) -> None:
    """Delete the files that were written longest ago, beyond the bounds."""
    with suppress(FileNotFoundError):
        files = [(path.stat(), path) for path in folder.rglob("*") if path.is_file()]
        total = 0
        for count, (stat, path) in enumerate(sorted(files, key=lambda each: -each[0].st_mtime)):
            total += stat.st_size
            if total > _MAX_BYTES or count >= _MAX_FILES:
                path.write_bytes(b"")  # Or one that is still open would keep its room.
                path.unlink()
