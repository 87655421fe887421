"""`jostle cluster`: a Ray node that outlives runs. Run as a module, this is its process."""

import os
import signal
import socket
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
from jostle.workflow.cluster.head import (
    OBJECT_STORE_BYTES,
    local_head,
    private_ray,
    state_folder,
    token_path,
)
from jostle.workflow.cluster.submission import JobServer, job_server

_START_S, _STOP_S = 180, 60


@dataclass(frozen=True)
class NodePlan:
    """The options of `jostle cluster start`. With none, the node is a head on loopback."""

    listen: str | None = None
    join: str | None = None
    token: Path | None = None
    cpus: int | None = None


@dataclass(frozen=True)
class Node:
    pid: int
    address: str
    jobs: JobServer | None
    """The job server is None on a node that has joined another's head."""
    plan: NodePlan = NodePlan()

    @property
    def token(self) -> Path:
        return self.plan.token or token_path()


def running() -> Node | None:
    """Return the live node. Its process holds a lock, so a stale record is never believed."""
    folder = state_folder()
    with suppress(Timeout), FileLock(folder / "head.lock", timeout=0):
        (folder / "head.json").unlink(missing_ok=True)
    try:
        return read_json(folder / "head.json", Node)
    except InputError:
        return None


def start(plan: NodePlan) -> tuple[Node, bool]:
    """Return this machine's node, and whether it had to be started."""
    folder = state_folder()
    with FileLock(folder / "starting.lock"):
        if head := running():
            if plan not in (NodePlan(), head.plan):
                raise InputError("another node is running here: `jostle cluster stop` it first")
            return head, False
        _check(plan)
        (folder / "head.stopped").unlink(missing_ok=True)
        with (folder / "head.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, TypeAdapter(NodePlan).dump_json(plan)],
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
        log_text = (folder / "head.log").read_text(errors="replace")
        if plan.join and "AuthenticationError" in log_text:
            raise InputError(f"{plan.token}: the head refused this token")
        raise JostleError(f"Ray did not start: see {folder / 'head.log'}")


def stop() -> bool:
    """End the node and its jobs, and nothing else. Return False if there was none."""
    if (head := running()) is None:
        return False
    (state_folder() / "head.stopped").touch()
    with suppress(psutil.NoSuchProcess):
        psutil.Process(head.pid).terminate()
    try:
        FileLock(state_folder() / "head.lock").acquire(timeout=_STOP_S).lock.release()
    except Timeout as error:
        raise JostleError(f"the node, process {head.pid}, did not stop") from error
    return True


def was_stopped() -> bool:
    """Return whether the node was stopped on purpose, so that a run must not go on without it."""
    return (state_folder() / "head.stopped").exists()


def _check(plan: NodePlan) -> None:
    if bool(plan.join) != bool(plan.token) or (plan.join and not plan.listen):
        raise InputError("to join a head, give all of --join, --token and --listen")
    if plan.cpus is not None and not plan.listen:
        raise InputError("--cpus is for a cluster of several nodes: give --listen too")
    links = (link for links in psutil.net_if_addrs().values() for link in links)
    own = [link.address for link in links if link.family == socket.AF_INET]
    own = [address for address in own if not address.startswith("127.")]
    if plan.listen and plan.listen not in own:
        raise InputError(
            f"--listen {plan.listen}: this machine has {', '.join(own) or 'no address'}"
        )


def _serve(folder: Path, plan: NodePlan) -> None:
    cpus = os.process_cpu_count() if plan.cpus is None else plan.cpus
    with FileLock(folder / "head.lock"):
        if plan.join and plan.token:
            with private_ray(plan.token, loopback=False) as home:
                from ray._private import node, parameter

                parameters = parameter.RayParams(
                    num_cpus=cpus,
                    object_store_memory=OBJECT_STORE_BYTES,
                    gcs_address=plan.join,
                    node_ip_address=plan.listen,
                    temp_dir=str(home),
                )
                node.Node(parameters, head=False, shutdown_at_exit=False)
                _stay_up(folder, Node(os.getpid(), plan.join, None, plan))
        else:
            with local_head(True, cpus, plan.listen) as context:
                import ray

                jobs = job_server(context.dashboard_url, sys.executable)
                address = ray.get_runtime_context().gcs_address
                _stay_up(folder, Node(os.getpid(), address, jobs, plan))


def _stay_up(folder: Path, head: Node) -> None:
    """Publish the node's record until it is stopped, or has lost one of its two servers."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    write_whole(folder / "head.json", TypeAdapter(Node).dump_json(head))
    vital = [
        each for each in psutil.Process().children() if each.name() in ("gcs_server", "raylet")
    ]
    try:
        while not psutil.wait_procs(vital, timeout=1)[0]:
            pass
    finally:
        (folder / "head.json").unlink(missing_ok=True)


if __name__ == "__main__":
    _serve(state_folder(), TypeAdapter(NodePlan).validate_json(sys.argv[1]))
