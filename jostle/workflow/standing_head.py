"""`jostle cluster`: a local head that outlives runs. Run as a module, this is its process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from jostle.core.errors import InputError, JostleError
from jostle.core.files import read_json
from jostle.storage.commit import write_whole
from jostle.workflow.head import local_head, state_folder
from jostle.workflow.submission import JobServer, job_server

_START_S, _STOP_S = 180, 60


@dataclass(frozen=True)
class Head:
    pid: int
    address: str
    jobs: JobServer


def running() -> Head | None:
    """Its process holds a lock for as long as it lives, so a stale record is never believed."""
    folder = state_folder()
    with suppress(Timeout), FileLock(folder / "head.lock", timeout=0):
        (folder / "head.json").unlink(missing_ok=True)
    try:
        return read_json(folder / "head.json", Head)
    except InputError:
        return None


def start() -> tuple[Head, bool]:
    """The head, and whether it had to be started."""
    folder = state_folder()
    with FileLock(folder / "starting.lock"):
        if head := running():
            return head, False
        with (folder / "head.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env={key: value for key, value in os.environ.items() if key != "RAY_ADDRESS"},
                start_new_session=True,
            )
        deadline = time.monotonic() + _START_S
        while process.poll() is None and time.monotonic() < deadline:
            if head := running():
                return head, True
            time.sleep(0.2)
        process.terminate()
        raise JostleError(f"Ray did not start: see {folder / 'head.log'}")


def stop() -> bool:
    """End the head and its jobs, and nothing else. False if there was none."""
    if (head := running()) is None:
        return False
    with suppress(psutil.NoSuchProcess):
        psutil.Process(head.pid).terminate()
    try:
        FileLock(state_folder() / "head.lock").acquire(timeout=_STOP_S).lock.release()
    except Timeout as error:
        raise JostleError(f"the head, process {head.pid}, did not stop") from error
    return True


def _serve(folder: Path) -> None:
    with FileLock(folder / "head.lock"), local_head(jobs=True) as context:
        import ray

        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        jobs = job_server(context.dashboard_url, sys.executable)
        assert jobs is not None
        head = Head(os.getpid(), ray.get_runtime_context().gcs_address, jobs)
        write_whole(folder / "head.json", TypeAdapter(Head).dump_json(head))
        (control,) = (each for each in psutil.Process().children() if each.name() == "gcs_server")
        try:
            control.wait()  # A head that has lost this is no head, and must not look like one.
        finally:
            (folder / "head.json").unlink(missing_ok=True)


if __name__ == "__main__":
    _serve(state_folder())
