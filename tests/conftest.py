import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from jostle.cli.app import main
from jostle.storage.store import Store

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True)
settings.load_profile("quick")

LONGEST = (
    *("test_run.py", "test_jobs.py", "test_recovery.py", "test_nodes.py", "test_endings.py"),
    *("test_job.py", "test_faults.py", "test_real_cell.py", "test_starters.py", "test_labels.py"),
)


def pytest_collection_modifyitems(items):
    """So that no worker starts on a long file when the other is about to finish."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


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


def starters_at(commit, folder):
    """Copy the starters that a release shipped out of the repository's history."""
    for network in ("msmformer", "maskrcnn"):
        (folder / network).mkdir()
        for name in ("model.safetensors", "config.json", "card.json"):
            command = ["git", "show", f"{commit}:jostle/models/weights/{network}/{name}"]
            done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True)
            if done.returncode:
                pytest.skip(f"this checkout lacks commit {commit}, which holds older starters")
            (folder / network / name).write_bytes(done.stdout)
    return folder


@pytest.fixture(scope="session")
def old_starters(tmp_path_factory):
    """Release 0.7's starters are tiled."""
    return starters_at("6b5b7aa", tmp_path_factory.mktemp("old-starters"))


@pytest.fixture(scope="session")
def mergerless_starters(tmp_path_factory):
    """Release 0.9's starters have no weights for the merger."""
    return starters_at("c92762e", tmp_path_factory.mktemp("mergerless-starters"))


@pytest.fixture(scope="session", autouse=True)
def own_state(tmp_path_factory):
    """So that no test finds the cluster or the token of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "store")


@pytest.fixture
def jostle(capsys):
    """Runs a command in this process. Returns its status, output and error output."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return end.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session", autouse=True)
def own_cores():
    """Ray's workers have a low priority, and would starve beside another worker's tests."""
    if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        share = cores[int(worker[2:]) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])]
        os.sched_setaffinity(0, share or cores)
