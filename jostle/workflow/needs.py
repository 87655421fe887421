"""Does the cluster have what training asks for? Ray itself would wait for ever."""

import logging
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jostle.core.errors import InputError
from jostle.finetune.settings import TrainingSettings

_ANSWER_S, _RELEASE_S = 120, 10


@dataclass(frozen=True)
class Place:
    """Where training can run."""

    gpus: bool
    node: str
    """The id of one node that could train."""


def check_cluster(settings: TrainingSettings, folder: Path) -> Place:
    """Every node that could train must see `folder`."""
    import ray

    nodes = [node for node in ray.nodes() if node["Alive"]]
    having = {
        kind: [n for n in nodes if n["Resources"].get(kind, 0) >= 1] for kind in ("CPU", "GPU")
    }
    count = {kind: sum(int(n["Resources"][kind]) for n in having[kind]) for kind in having}
    enough = count["GPU"] >= settings.workers
    kind = "GPU" if settings.device == "gpu" or (settings.device == "auto" and enough) else "CPU"
    if count[kind] < settings.workers:
        raise InputError(
            f"training needs {settings.workers} {kind}{'s' * (settings.workers > 1)}, and the "
            f"cluster has {count[kind]}; change the settings device or workers"
        )
    _check_seen(folder, having[kind])
    return Place(kind == "GPU", having[kind][0]["NodeID"])


def gpus_are_free(settings: TrainingSettings) -> bool:
    """An error if they are not, and the settings insist. The last job gets time to free them."""
    import ray

    deadline = time.monotonic() + _RELEASE_S
    while (free := int(ray.available_resources().get("GPU", 0))) < settings.workers:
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


def _check_seen(folder: Path, nodes: list[dict[str, Any]]) -> None:
    """By a file made just now: another node may have another folder of the same name."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def look(path: str) -> str | None:
        return None if Path(path).exists() else socket.gethostname()

    task = ray.remote(num_cpus=0)(look)
    with tempfile.NamedTemporaryFile(prefix=".seen-", dir=folder) as mark:
        places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
        asked = [task.options(scheduling_strategy=place).remote(mark.name) for place in places]
        try:
            blind = sorted(filter(None, ray.get(asked, timeout=_ANSWER_S)))
        except ray.exceptions.RayError as error:
            raise InputError(f"a node did not say whether it sees {folder}: {error}") from error
    if blind:
        raise InputError(
            f"{folder}: the node {', '.join(blind)} cannot see it; "
            "put it on a file system that all nodes share, at the same path"
        )
