"""Ray Train's set-up of GPU workers. It imports Ray, so import it only inside a session."""

import os

import ray
from ray.train.backend import Backend, BackendConfig


class _SharedGpus(Backend):
    share_cuda_visible_devices = True


class SharedGpus(BackendConfig):
    """The workers of a node see each other's GPUs. If each sees only its own, NCCL can hang."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedGpus


def own_gpu() -> int:
    """Return the index, among the GPUs that this worker sees, of the one that Ray gave it."""
    return os.environ["CUDA_VISIBLE_DEVICES"].split(",").index(str(ray.get_gpu_ids()[0]))
