"""Keep Ray from giving training a GPU that CUDA cannot start."""

import json
import logging
import os
import subprocess
import sys
from typing import Any

_PROBE_S = 90
_working: set[str] = set()
"""The ids of the nodes whose GPUs have all been seen to work."""


def _probe() -> list[str | None]:
    """Each visible GPU's fault, from a process of its own, which frees their memory as it ends."""
    command = [sys.executable, "-m", "jostle.models.gpus"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_S, check=True)
    return list(json.loads(done.stdout.splitlines()[-1]))


def hide_faulty_gpus() -> None:
    """From a node that is about to start, if it has good ones too. `gpu_faults` finds the rest."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager

    if NvidiaGPUAcceleratorManager.get_current_node_num_accelerators() < 2:
        return
    try:
        faults = _probe()
    except subprocess.SubprocessError:
        return
    if any(faults) and not all(faults):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        ids = visible.split(",") if visible else map(str, range(len(faults)))
        good = (each for each, fault in zip(ids, faults, strict=False) if not fault)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(good)
        logging.getLogger(__name__).warning("A GPU is passed over: %s", next(filter(None, faults)))


def gpu_faults(nodes: list[dict[str, Any]]) -> dict[str, str]:
    """By id, the nodes on which Ray might hand out a GPU that does not work, and why."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # Ray shows every GPU to a task that asks for none.
    task, asked, faults = ray.remote(num_cpus=0, max_retries=0)(_first_fault), {}, {}
    for node in nodes:
        if node["Resources"].get("GPU") and node["NodeID"] not in _working:
            place = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            asked[node["NodeID"]] = node, task.options(scheduling_strategy=place).remote()
    for name, (node, answer) in asked.items():
        try:
            fault = ray.get(answer, timeout=2 * _PROBE_S)
        except ray.exceptions.RayError as error:
            fault = f"it did not answer ({type(error).__name__})"
        if fault:
            faults[name] = f"CUDA does not start on {node['NodeManagerHostname']}: {fault}"
        else:
            _working.add(name)
    return faults


def _first_fault() -> str | None:
    try:
        faults = _probe()
    except subprocess.SubprocessError as error:
        return str(error)
    return next(filter(None, faults), None) if faults else "PyTorch finds no GPU"
