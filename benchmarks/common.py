"""What the benchmarks share. Run each from the repository: `python -m benchmarks.NAME`."""

import os
from pathlib import Path

from jostle.vision.measures import Scores

SHARED = Path(os.environ.get("JOSTLE_SHARED", "../shared"))
EPISODES = sorted((SHARED / "data/episodes").glob("episode-*"))


def triple(scores: Scores) -> str:
    """Overlap F / Boundary F / %75."""
    return f"{scores.overlap_f:.1f} / {scores.boundary_f:.1f} / {scores.pct75:.1f}"
