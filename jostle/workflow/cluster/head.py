"""A Ray head that stays on this machine: loopback only, with a token, and calling nobody."""

import logging
import os
import secrets
import shutil
import signal
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from filelock import FileLock, Timeout

from jostle.workflow.background import repeating
from jostle.workflow.cluster.gpus import hide_faulty_gpus
from jostle.workflow.cluster.ray_logs import BOUNDS, trim_logs

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Without this, Ray swaps 127.0.0.1 for the machine's own address, and listens everywhere."""
SHARED_CORES = {
    # Idle threads sleep, where they would spin on a core that the robot needs.
    "OMP_WAIT_POLICY": "passive",
    # But not at once: waking them for every operation makes two threads slower than one.
    "GOMP_SPINCOUNT": "30000",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc keeps the memory of one training step for the next, which saves a fifth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}
OBJECT_STORE_BYTES = 100 * 2**20
_OWNER, _NO_CLOUD = "owner.lock", "ray_bootstrap_config.yaml"
_MIN_CPUS = 4
"""A labeller and a few training workers must fit at once, even on fewer cores."""
_JOB_START_S = 60
"""Ray would leave a job whose entry point asks for what is not there pending for 15 minutes."""


def state_folder() -> Path:
    """Return the folder of this user's state on this host. The user's home may be on several."""
    base = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    folder = Path(base, "jostle", socket.gethostname()).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def token_path() -> Path:
    """Return the token file that a user's heads share, so that a submit line outlives its head."""
    path = state_folder() / "token"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_hex(32))
    return path


@contextmanager
def with_token(path: Path, loopback: bool = True) -> Iterator[None]:
    """Set the environment of a process that belongs to one of our clusters."""
    settings = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(path)}
    settings |= {"RAY_USAGE_STATS_ENABLED": "0"} | (LOOPBACK_ONLY if loopback else {})
    with patch.dict(os.environ, settings):
        os.environ.pop("RAY_AUTH_TOKEN", None)  # Ray would prefer it to the file.
        yield


@contextmanager
def private_ray(token: Path, loopback: bool = True) -> Iterator[Path]:
    """Yield the folder, and set the environment, for a new node. Ray must not be imported before.

    At the end, every process that was started meanwhile is ended.
    """
    remove_abandoned_folders()
    # Not under TMPDIR: Ray's sockets go here, and their paths may have only 107 bytes.
    private = tempfile.TemporaryDirectory(prefix="jostle-", dir="/tmp", ignore_cleanup_errors=True)
    with private as name, FileLock(Path(name, _OWNER)), with_token(token, loopback):
        # A head asks the clouds' metadata addresses who hosts it, unless its HOME has this file.
        Path(name, _NO_CLOUD).write_text("{}")
        os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        os.environ.update(SHARED_CORES, PYTHONUSERBASE=site.getuserbase(), HOME=name, TMPDIR=name)
        os.environ.update(BOUNDS, RAY_JOB_START_TIMEOUT_SECONDS=str(_JOB_START_S))
        # At Ray's 15, a simulated robot, which never idles, would starve the rest.
        os.environ["RAY_worker_niceness"] = "5"  # noqa: SIM112
        others = set(psutil.Process().children(recursive=True))
        import ray
        from ray._private import parameter

        hide_faulty_gpus()
        # Jobs go through an agent, whose usual port a second node on this machine would find taken.
        any_port = partial(parameter.RayParams, dashboard_agent_listen_port=0)
        try:
            trimming = repeating(partial(trim_logs, Path(name)), seconds=60)
            with patch.object(parameter, "RayParams", any_port), trimming:
                yield Path(name)
        finally:
            with uninterrupted():
                started = set(psutil.Process().children(recursive=True)) - others
                ray.shutdown()
                _kill_all(started)


@contextmanager
def local_head(jobs: bool, cpus: int = 0, listen: str | None = None) -> Iterator[Any]:
    """Start a head, and yield Ray's context. Ray must not be imported before this is entered.

    With `jobs` it has the dashboard, which is what takes `ray job submit`. With `listen`, an
    address of this machine, other nodes can join; then it offers just `cpus`.
    """
    with private_ray(token_path(), loopback=listen is None) as home:
        import ray

        context = ray.init(
            "local",
            num_cpus=cpus if listen else max(os.process_cpu_count(), _MIN_CPUS, cpus),
            include_dashboard=jobs,
            dashboard_host="127.0.0.1",
            object_store_memory=OBJECT_STORE_BYTES,
            log_to_driver=False,
            logging_level=logging.ERROR,
            _temp_dir=str(home),
            _node_ip_address=listen or "127.0.0.1",
        )
        # Without this file, a submitted job joins whichever Ray it finds first on the machine.
        (home / "ray_current_cluster").write_text(ray.get_runtime_context().gcs_address)
        yield context


def remove_abandoned_folders() -> None:
    """Delete the temporary folders of this user's nodes that were killed."""
    for mark in Path("/tmp").glob(f"jostle-*/{_NO_CLOUD}"):
        folder = mark.parent
        with suppress(OSError, Timeout):
            ours = folder.lstat().st_uid == os.getuid() and not folder.is_symlink()
            if ours and (folder / _OWNER).exists():
                with FileLock(folder / _OWNER, timeout=0):
                    shutil.rmtree(folder)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C meanwhile, since a second one must not leave half of Ray running."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _kill_all(processes: set[psutil.Process]) -> None:
    """Kill the processes, since `ray.shutdown` returns before busy workers have gone."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)
