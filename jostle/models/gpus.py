"""Which GPUs work. PyTorch and Ray both count a card that CUDA cannot start."""

import json
import logging
from functools import cache

import torch


def gpu_fault(index: int) -> str | None:
    """Say why no operation runs on this GPU, such as an old driver or card; None if one does."""
    try:
        (torch.ones(2, device=torch.device("cuda", index)) + 1).sum().item()
    except (RuntimeError, AssertionError) as error:  # The second from a build without CUDA.
        # One that is only full works, and whoever needs its memory will say so.
        if "out of memory" not in str(error):
            return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def gpu_faults() -> list[str | None]:
    """Give `gpu_fault` for each GPU that this process sees."""
    return [gpu_fault(index) for index in range(torch.cuda.device_count())]


@cache
def best_device() -> torch.device:
    """Pick the GPU that this process has chosen, or else the first that works, or else the CPU."""
    chosen = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
    for index in sorted(range(torch.cuda.device_count()), key=lambda each: each != chosen):
        if (fault := gpu_fault(index)) is None:
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
        logging.getLogger(__name__).warning("GPU %d is passed over: %s", index, fault)
    return torch.device("cpu")


if __name__ == "__main__":
    print(json.dumps(gpu_faults()))
