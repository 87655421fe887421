import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference outputs."""
    folder = Path(os.environ.get("JOSTLE_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        reason = f"no shared data at {folder}: set JOSTLE_SHARED"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder.resolve()
