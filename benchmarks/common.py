"""What the benchmarks share. Run each from the repository: `python -m benchmarks.NAME`."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import torch

from jostle.vision.metrics import Scores

SHARED = Path(os.environ.get("JOSTLE_SHARED", "../shared"))
EPISODES = sorted((SHARED / "data/episodes").glob("episode-*"))


def triple(scores: Scores) -> str:
    """Overlap F / Boundary F / %75."""
    return f"{scores.overlap_f:.1f} / {scores.boundary_f:.1f} / {scores.pct75:.1f}"


def in_parallel[Item, Result](job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """In a process for each core, each with one thread."""
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(cores, get_context("spawn"), one_thread) as pool:
        return list(pool.map(job, items))


def one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
