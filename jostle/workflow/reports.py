"""Progress through a file, which any node that shares the folder can read."""

import json
import time
from contextlib import suppress
from pathlib import Path

from jostle.core.progress import Progress


def reporter(file: Path) -> Progress:
    written, last, partial = 0.0, "", file.with_name(f".{file.name}.partial")

    def report(stage: str, done: float) -> None:
        nonlocal written, last
        if time.monotonic() - written > 0.5 or done == 1 or stage != last:
            written, last = time.monotonic(), stage
            with suppress(FileNotFoundError):  # A writer that is being replaced got there first.
                partial.write_text(json.dumps([stage, done]))
                partial.replace(file)

    return report


def last_report(file: Path) -> tuple[str, float] | None:
    with suppress(OSError, ValueError):
        stage, done = json.loads(file.read_text())
        return stage, done
    return None
