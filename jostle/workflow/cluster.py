"""Start a Ray that stays on this machine, or join the one at `RAY_ADDRESS`."""

import logging
import os
import secrets
import signal
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from jostle.core.errors import InputError

_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Without it Ray swaps 127.0.0.1 for the machine's own address, and listens everywhere."""
_SHARED_CORES = {
    # Idle threads sleep, where they would spin on a core that the robot needs.
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc keeps the memory of one training step for the next, which saves a fifth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
}
_TOKEN = secrets.token_hex(32)
"""One for the process: Ray keeps the first that it reads."""
_ROLES = 3
"""The collector, a labeller and the trainer run at once, even on fewer cores."""


@contextmanager
def ray_session() -> Iterator[str]:
    """Ray must not be imported before this is entered. Yields a description of the cluster."""
    address = os.environ.get("RAY_ADDRESS", "").strip()
    with _joined(address) if address not in ("", "local") else _own() as description:
        yield description


@contextmanager
def _own() -> Iterator[str]:
    # Not under TMPDIR: Ray's sockets go here, and their paths may have only 107 bytes.
    with tempfile.TemporaryDirectory(
        prefix="jostle-", dir="/tmp", ignore_cleanup_errors=True
    ) as home:
        # A head asks the clouds' metadata addresses who hosts it, unless its HOME has this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = (
            _LOOPBACK_ONLY
            | _SHARED_CORES
            | {
                "HOME": home,
                "TMPDIR": home,
                "PYTHONUSERBASE": site.getuserbase(),
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": _TOKEN,
                "RAY_USAGE_STATS_ENABLED": "0",
            }
        )
        others = set(psutil.Process().children(recursive=True))
        with patch.dict(os.environ, environment):
            import ray

            try:
                ray.init(
                    "local",
                    num_cpus=max(usable_cores(), _ROLES),
                    include_dashboard=False,
                    object_store_memory=100 * 2**20,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=home,
                )
                yield "a Ray of its own, on loopback"
            finally:
                with _uninterrupted():
                    started = set(psutil.Process().children(recursive=True)) - others
                    ray.shutdown()
                    _end(started)


@contextmanager
def _joined(address: str) -> Iterator[str]:
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address != "auto":
        host = _check_reachable(address)
        if host in ("localhost", "::1") or host.startswith("127."):
            environment |= _LOOPBACK_ONLY
    with patch.dict(os.environ, environment):
        import ray
        from ray.exceptions import RayError

        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, RayError) as error:
            raise InputError(f"RAY_ADDRESS={address}: cannot join: {error}") from error
        try:
            yield f"the Ray cluster at {address}"
        finally:
            with _uninterrupted():
                ray.shutdown()


def _check_reachable(address: str) -> str:
    """Ray itself would keep trying for minutes. Returns the host."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError as error:
        raise InputError(
            f"RAY_ADDRESS={address}: give the head's HOST:PORT (not its dashboard's), or unset it"
        ) from error
    except OSError as error:
        raise InputError(f"RAY_ADDRESS={address}: nothing answers there: {error}") from error
    return parts.hostname


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C must not leave half of Ray running."""
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _end(processes: set[psutil.Process]) -> None:
    """`ray.shutdown` returns before busy workers have gone."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)
