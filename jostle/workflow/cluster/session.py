"""Join the Ray at `RAY_ADDRESS`, or the one of `jostle cluster start`, or else start one."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from jostle.core.errors import InputError
from jostle.workflow.cluster import persistent_node
from jostle.workflow.cluster.head import LOOPBACK_ONLY, local_head, uninterrupted, with_token
from jostle.workflow.cluster.submission import JobServer, job_server

_HEAD_NODE = {"node:__internal_head__": 0.001}


@dataclass(frozen=True)
class Cluster:
    description: str
    jobs: JobServer | None
    outlives_us: bool
    raylet: psutil.Process | None
    """Without this node's raylet no work can start, and Ray takes half a minute to notice."""
    is_persistent: bool = False

    def check_alive(self) -> None:
        if self.raylet and (not self.raylet.is_running() or self.raylet.status() == "zombie"):
            raise ConnectionError("its Ray node died")


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def ray_session(jobs: bool = False, cpus: int = 0) -> Iterator[Cluster]:
    """Join or start a cluster. Ray must not be imported before this is entered.

    `jobs` asks where `ray job submit` is taken. A Ray of our own gets at least `cpus`.
    """
    address = os.environ.get("RAY_ADDRESS", "").strip()
    if address not in ("", "local"):
        with _joined(address) as context:
            server = job_server(context.dashboard_url, _heads_python()) if jobs else None
            yield Cluster(f"the Ray cluster at {address}", server, True, _raylet(context))
    elif not address and (head := persistent_node.running()):
        own = head.plan.listen
        with with_token(head.token, not own), _joined(head.address, own) as context:
            description = "the Ray of `jostle cluster start`"
            yield Cluster(description, head.jobs, True, _raylet(context), is_persistent=True)
    else:
        with local_head(jobs, cpus) as context:
            server = job_server(context.dashboard_url, sys.executable)
            yield Cluster("a Ray of its own, on loopback", server, False, _raylet(context))


@contextmanager
def _joined(address: str, own: str | None = None) -> Iterator[Any]:
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address != "auto":
        host = check_reachable(address, "RAY_ADDRESS=")
        if host in ("localhost", "::1") or host.startswith("127."):
            environment |= LOOPBACK_ONLY
    with patch.dict(os.environ, environment):
        import ray
        from ray.exceptions import RayError

        try:
            context = ray.init(
                address, log_to_driver=False, logging_level=logging.ERROR, _node_ip_address=own
            )
        except (ConnectionError, RuntimeError, RayError) as error:
            raise InputError(f"RAY_ADDRESS={address}: cannot join: {error}") from error
        try:
            yield context
        finally:
            with uninterrupted():
                ray.shutdown()


def _raylet(context: Any) -> psutil.Process | None:
    """Return this node's raylet process, or None if it is in another container."""
    option = f"--raylet_socket_name={context.address_info['raylet_socket_name']}"
    processes = psutil.process_iter(["cmdline"])
    return next((each for each in processes if option in (each.info["cmdline"] or ())), None)


def _heads_python() -> str:
    import ray

    ask = ray.remote(num_cpus=0, resources=_HEAD_NODE)(lambda: sys.executable)
    return str(ray.get(ask.remote()))


def check_reachable(address: str, source: str) -> str:
    """Return the host, or raise if nothing answers there. Ray itself would try for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or not parts.hostname or not parts.port:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError as error:
        raise InputError(
            f"{source}{address}: give the head's HOST:PORT, and not its dashboard's"
        ) from error
    except OSError as error:
        raise InputError(f"{source}{address}: nothing answers there: {error}") from error
    return parts.hostname
