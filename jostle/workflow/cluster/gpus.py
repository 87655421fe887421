"""Keep Ray from giving training a GPU that CUDA cannot start."""

import json
import logging
import os
import subprocess
import sys

PROBE_S = 90


def _probe() -> list[str | None]:
    """Return each visible GPU's fault, from a subprocess, which frees their memory as it ends."""
    command = [sys.executable, "-m", "jostle.models.gpus"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=PROBE_S, check=True)
    except subprocess.SubprocessError as error:
        return [str(error)]
    return list(json.loads(done.stdout.splitlines()[-1]))


def hide_faulty_gpus() -> None:
    """Hide faulty GPUs from a node that is about to start, if it has good ones too."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager

    if NvidiaGPUAcceleratorManager.get_current_node_num_accelerators() < 2:
        return
    faults = _probe()
    if any(faults) and not all(faults):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        ids = visible.split(",") if visible else map(str, range(len(faults)))
        good = (each for each, fault in zip(ids, faults, strict=False) if not fault)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(good)
        logging.getLogger(__name__).warning("A GPU is passed over: %s", next(filter(None, faults)))


def first_gpu_fault() -> str | None:
    """Return why some GPU of this node does not work, or None if all do."""
    faults = _probe()
    return next(filter(None, faults), None) if faults else "PyTorch finds no GPU"
