"""Have a training task done by Ray Train's workers."""

import json
import os
import socket
import threading
import uuid
from collections.abc import Collection, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from jostle.core.errors import JostleError, OutOfMemory, TrainingDiverged
from jostle.core.progress import Progress, silent
from jostle.finetune.settings import TrainingSettings
from jostle.finetune.task import Launcher, TrainingTask
from jostle.storage.commit import write_whole
from jostle.workflow.cluster.head import SHARED_CORES
from jostle.workflow.cluster.placement import Placement, check_cluster, gpus_are_free
from jostle.workflow.cluster.progress_file import last_report, reporter
from jostle.workflow.cluster.session import in_ray_job, ray_session

if TYPE_CHECKING:
    import torch

_RESTARTS = 2
"""After a worker dies, all start again from the checkpoint, this many times."""
_START_MINUTES = 4
"""Workers get this many further minutes to start. Ray's default is for ever."""
_REFUSALS = {kind.__name__: kind for kind in (OutOfMemory, TrainingDiverged)}


@contextmanager
def launcher(
    settings: TrainingSettings, folder: Path, robots: Collection[str] = ()
) -> Iterator[Launcher]:
    """Yield Ray Train under `ray job submit` or with several workers, or else train in-process."""
    if settings.device == "cpu":
        hide_gpus()
    if in_ray_job() or settings.workers > 1:
        with ray_session(cpus=settings.workers):
            yield RayTrain(check_cluster(settings, folder, robots))
    else:
        from jostle.finetune.engine.worker import chosen_device, work

        chosen_device(settings.device)
        yield work


def hide_gpus() -> None:
    """Hide all GPUs from this process. Ray shows them even to work that asked for none."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def limit_threads(count: int) -> None:
    """Give PyTorch and ONNX Runtime this many threads, or at least one, and OpenCV one."""
    import cv2
    import torch

    cv2.setNumThreads(1)
    torch.set_num_threads(max(count, 1))
    os.environ["OMP_NUM_THREADS"] = str(max(count, 1))


@dataclass(frozen=True)
class RayTrain:
    """A `Launcher` that trains on the cluster that this process has joined."""

    place: Placement
    cores_to_leave: int = 0

    def __call__(self, task: TrainingTask, progress: Progress) -> None:
        from ray.train import ControllerError, TrainingFailedError
        from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
        from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

        from jostle.workflow.cluster.train_backend import SharedGpus

        # Another process for each start, to hear of cloud preemptions. Checkpoints cover those.
        os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        gpus = self.place.gpus and gpus_are_free(task.settings, self.place)
        refusal, reports = task.folder / "refusal", task.folder / "progress"
        refusal.unlink(missing_ok=True)
        reporter(reports)("starting the workers", 0)
        failures = FailureConfig(max_failures=_RESTARTS, controller_failure_limit=_START_MINUTES)
        # Not TorchTrainer: its workers meet at a socket that listens on every interface.
        trainer = DataParallelTrainer(
            lambda: self._work(task, gpus, refusal, reports),
            backend_config=SharedGpus(),
            scaling_config=ScalingConfig(
                num_workers=task.settings.workers,
                use_gpu=gpus,
                label_selector={"ray.io/node-id": f"in({','.join(self.place.nodes)})"},
            ),
            run_config=RunConfig(  # type: ignore[arg-type]
                name=uuid.uuid4().hex,
                storage_path=str(task.folder / "ray"),
                failure_config=failures,
                worker_runtime_env={"env_vars": SHARED_CORES},
            ),
        )
        outcome: Future[object] = Future()

        def fit() -> None:
            try:
                outcome.set_result(trainer.fit())
            except BaseException as error:
                outcome.set_exception(error)

        # On the main thread, Ray Train would turn Ctrl-C into a successful exit.
        threading.Thread(target=fit, daemon=True).start()
        while not wait([outcome], timeout=0.5).done:
            if report := last_report(reports):
                progress(*report)
        if refusal.exists():
            kind, reason = json.loads(refusal.read_bytes())
            raise _REFUSALS.get(kind, JostleError)(reason)
        try:
            outcome.result()
        except TrainingFailedError as error:
            cause = str(error).strip().splitlines()[-1]
            unstarted = isinstance(error, ControllerError)
            what = "the training workers did not start" if unstarted else "training kept failing"
            # Workers that are killed again and again have most likely met the kernel's OOM killer.
            starved = not unstarted and ("OOM" in str(error) or "memory" in str(error))
            raise (OutOfMemory if starved else JostleError)(f"{what}: {cause}") from error

    def _work(self, task: TrainingTask, gpus: bool, refusal: Path, reports: Path) -> None:
        if refusal.exists():
            return  # Ray has started the workers again after it.
        if not gpus:
            hide_gpus()
        import torch
        from ray.train import get_context

        from jostle.finetune.engine.worker import work
        from jostle.workflow.cluster.train_backend import own_gpu

        context = get_context()
        if gpu := (torch.device("cuda", own_gpu()) if gpus else None):
            torch.cuda.set_device(gpu)
        cores = (os.process_cpu_count() - self.cores_to_leave) // context.get_local_world_size()
        limit_threads(cores)
        if context.get_world_size() > 1:
            _rendezvous(task.folder, context.get_world_rank(), context.get_world_size(), gpu)
        try:
            progress = silent if context.get_world_rank() else reporter(reports)
            work(task, progress)
        except JostleError as error:
            # Trying again would not help.
            write_whole(refusal, json.dumps([type(error).__name__, str(error)]))
            if context.get_world_size() > 1:
                raise  # So that Ray ends the others. Under NCCL they would wait for this one.
        else:
            # Only now: under NCCL it waits for the others too.
            if torch.distributed.is_initialized():
                torch.distributed.destroy_process_group()


def _rendezvous(folder: Path, rank: int, size: int, gpu: torch.device | None) -> None:
    """Join the process group through a file, over the one interface that Ray uses on this node."""
    import ray
    import torch
    from ray.train.collective import broadcast_from_rank_zero

    address = ray.util.get_node_ip_address()
    for name, links in psutil.net_if_addrs().items():
        if any(link.family == socket.AF_INET and link.address == address for link in links):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", name)
    file = folder / broadcast_from_rank_zero(f"rendezvous-{uuid.uuid4().hex}")
    store = torch.distributed.FileStore(str(file), size)
    torch.distributed.init_process_group(
        "nccl" if gpu else "gloo", store=store, rank=rank, world_size=size, device_id=gpu
    )
