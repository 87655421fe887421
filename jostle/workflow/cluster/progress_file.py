"""Progress through a file, which any node that shares the folder can read."""

import json
import time
from contextlib import suppress
from pathlib import Path

from jostle.core.progress import Progress
from jostle.storage.commit import replacing


def reporter(file: Path) -> Progress:
    written, last = 0.0, ""

    def report(stage: str, done: float) -> None:
        nonlocal written, last
        if time.monotonic() - written > 0.5 or done == 1 or stage != last:
            written, last = time.monotonic(), stage
            # The folder may have been cleared, for a writer that is being replaced.
            with suppress(FileNotFoundError), replacing(file) as partial:
                partial.write_text(json.dumps([stage, done]))

    return report


def last_report(file: Path) -> tuple[str, float] | None:
    with suppress(OSError, ValueError):
        stage, done = json.loads(file.read_text())
        return stage, done
    return None
