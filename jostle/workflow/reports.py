"""Progress through a file, which any node that shares the folder can read."""

import json
import time
import uuid
from pathlib import Path

from jostle.core.progress import Progress


def reporter(file: Path) -> Progress:
    written, partial = 0.0, file.with_name(f".{uuid.uuid4().hex}")

    def report(stage: str, done: float) -> None:
        nonlocal written
        if time.monotonic() - written > 0.5 or done == 1:
            written = time.monotonic()
            partial.write_text(json.dumps([stage, done]))
            partial.replace(file)

    return report


def last_report(file: Path) -> tuple[str, float]:
    stage, done = json.loads(file.read_text())
    return stage, done
