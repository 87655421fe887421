"""What runs on Ray's workers. Results go to the store; only names come back."""

import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jostle.storage.store import Store
from jostle.workflow.config import Config
from jostle.workflow.head import usable_cores
from jostle.workflow.ray_train import RayTrain, hide_gpus
from jostle.workflow.reports import reporter

if TYPE_CHECKING:
    from jostle.collector.collect import Collector


class CollectorActor:
    def __init__(self, path: Path, config: Config) -> None:
        self._path, self._config = path, config

    @cached_property
    def _collector(self) -> "Collector":
        """Open for the actor's life. Ray would report an error in `__init__` as a death."""
        from jostle.collector.collect import Collector

        return Collector(_prepare(self._path, threads=1), self._config.collector).__enter__()

    def collect(self) -> str:
        return self._collector.collect(reporter(report_file(Store(self._path), "collect")))


def label(path: Path, name: str, config: Config) -> None:
    from jostle.labeling.job import label_stored

    label_stored(_prepare(path, threads=1), [name], config.labeling)


def finetune(path: Path, config: Config, launch: RayTrain) -> str:
    if config.finetune.device == "cpu":
        hide_gpus()
    from jostle.finetune import job

    store = _prepare(path, threads=max(usable_cores() - launch.cores_to_leave, 1))
    progress = reporter(report_file(store, "finetune"))
    return job.finetune(store, config.finetune, None, progress, launch).name


def report_file(store: Store, role: str) -> Path:
    return store.work / f"{role}.progress"


def _prepare(path: Path, threads: int) -> Store:
    import cv2
    import torch

    cv2.setNumThreads(1)
    torch.set_num_threads(threads)
    store = Store(path)
    log_to(store)
    return store


def log_to(store: Store) -> None:
    """Send this process's messages to the store's log, and nowhere else."""
    handler = logging.FileHandler(store.work / "run.log", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger = logging.getLogger("jostle")
    for old in logger.handlers:
        old.close()
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
