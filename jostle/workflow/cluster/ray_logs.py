"""Keep what a Ray node of ours writes about itself from growing all night."""

from contextlib import suppress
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


def trim_logs(home: Path) -> None:
    """Delete a node's oldest logs. Rotation bounds each file, but each new worker has its own."""
    with suppress(FileNotFoundError):
        files = [(path.stat(), path) for path in home.glob("session_2*/logs/**") if path.is_file()]
        total = 0
        for count, (stat, path) in enumerate(sorted(files, key=lambda each: -each[0].st_mtime)):
            total += stat.st_size
            if total > _MAX_BYTES or count >= _MAX_FILES:
                path.write_bytes(b"")  # Or one that is still open would keep its room.
                path.unlink()
