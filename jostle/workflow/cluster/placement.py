"""Place work on nodes, and refuse what the cluster lacks. Ray itself would wait for ever."""

import logging
import socket
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jostle.core.errors import InputError
from jostle.core.wording import counted
from jostle.finetune.settings import TrainingSettings
from jostle.workflow.cluster.gpus import PROBE_S, first_gpu_fault

_ANSWER_S, _RELEASE_S = 60, 10
_working: set[str] = set()
"""These nodes' GPUs have all been seen to work."""


@dataclass(frozen=True)
class Placement:
    """The ids of the nodes on which training can run, and whether it uses their GPUs."""

    gpus: bool
    nodes: tuple[str, ...]


def live_nodes() -> dict[str, dict[str, Any]]:
    import ray

    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}


def run_on(node_id: str, function: Callable[..., object], *arguments: object) -> Any:
    """Submit a task that reserves nothing, and that fails if its node is gone."""
    import ray

    pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
    task: Any = ray.remote(num_cpus=0)(function)
    return task.options(scheduling_strategy=pinned).remote(*arguments)


def node_of(host: str | None) -> str:
    """Return the id of the node with this name or address, or else of this process's own."""
    import ray

    if host is None:
        return str(ray.get_runtime_context().get_node_id())
    names = {
        name.lower(): node["NodeID"]
        for node in live_nodes().values()
        for name in (node["NodeManagerHostname"], node["NodeManagerAddress"])
    }
    if host.lower() not in names:
        raise InputError(f"run.robot_hosts: the cluster has no {host}, but {', '.join(names)}")
    return str(names[host.lower()])


def check_cluster(
    settings: TrainingSettings, folder: Path, robots: Collection[str] = ()
) -> Placement:
    """Place training on nodes that all see `folder`. Those of `robots` are the last resort."""
    nodes = list(live_nodes().values())
    faults = {} if settings.device == "cpu" else _gpu_faults(nodes)

    def count(some: list[dict[str, Any]], kind: str) -> int:
        sound = (node for node in some if kind == "CPU" or node["NodeID"] not in faults)
        return sum(int(node["Resources"].get(kind, 0)) for node in sound)

    enough = count(nodes, "GPU") >= settings.workers
    kind = "GPU" if settings.device == "gpu" or (settings.device == "auto" and enough) else "CPU"
    if count(nodes, kind) < settings.workers:
        raise InputError(
            f"training needs {counted(settings.workers, kind)}, and the "
            f"cluster has {count(nodes, kind)}; change the settings device or workers"
            + "".join(f". {fault}" for fault in faults.values() if kind == "GPU")
        )
    for fault in faults.values():
        logging.getLogger(__name__).warning("%s. Its GPUs are passed over", fault)
    able = [node for node in nodes if count([node], kind)]
    check_seen(folder, able)
    others = [node for node in able if node["NodeID"] not in robots]
    chosen = others if count(others, kind) >= settings.workers else able
    return Placement(kind == "GPU", tuple(node["NodeID"] for node in chosen))


def _gpu_faults(nodes: list[dict[str, Any]]) -> dict[str, str]:
    """Return, by id, the nodes on which Ray might hand out a GPU that does not work, and why."""
    import ray

    unknown = [node for node in nodes if node["NodeID"] not in _working]
    hosts = {n["NodeID"]: n["NodeManagerHostname"] for n in unknown if n["Resources"].get("GPU")}
    # Ray shows every GPU to a task that asks for none.
    answers, faults = {name: run_on(name, first_gpu_fault) for name in hosts}, {}
    for name, host in hosts.items():
        try:
            fault = ray.get(answers[name], timeout=2 * PROBE_S)
        except ray.exceptions.RayError as error:
            fault = f"it did not answer ({type(error).__name__})"
        if fault:
            faults[name] = f"CUDA does not start on {host}: {fault}"
        else:
            _working.add(name)
    return faults


def gpus_are_free(settings: TrainingSettings, place: Placement) -> bool:
    """Wait briefly for the last job's GPUs. Raise if they stay taken and the settings insist."""
    from ray._private.state import available_resources_per_node

    def count() -> int:
        by_node = available_resources_per_node()
        return sum(int(by_node.get(node, {}).get("GPU", 0)) for node in place.nodes)

    deadline = time.monotonic() + _RELEASE_S
    while (free := count()) < settings.workers:
        if time.monotonic() < deadline:
            time.sleep(0.5)
        elif settings.device == "gpu":
            raise InputError(
                f"training needs {settings.workers} of the cluster's GPUs, and {free} are free; "
                "any given with --entrypoint-num-gpus count as taken"
            )
        else:
            logging.getLogger(__name__).warning("The GPUs are taken, so training is on CPUs")
            return False
    return True


def check_seen(folder: Path, nodes: list[dict[str, Any]]) -> None:
    """Raise unless each node sees a new file in `folder`: it may have a folder of that name."""
    import ray

    def name_if_blind(path: str) -> str | None:
        return None if Path(path).exists() else socket.gethostname()

    with tempfile.NamedTemporaryFile(prefix=".seen-", dir=folder) as mark:
        asked = [run_on(node["NodeID"], name_if_blind, mark.name) for node in nodes]
        try:
            blind = sorted(filter(None, ray.get(asked, timeout=_ANSWER_S)))
        except ray.exceptions.RayError as error:
            raise InputError(f"a node did not say whether it sees {folder}: {error}") from error
    if blind:
        raise InputError(
            f"{folder}: the node {', '.join(blind)} cannot see it; "
            "put it on a file system that all nodes share, at the same path"
        )
