"""What runs on Ray's workers. Results go to the store; only names come back."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jostle.collector.attempt import AttemptResult
from jostle.collector.settings import CollectorSettings
from jostle.finetune.settings import FinetuneSettings
from jostle.labeling.settings import LabelingSettings
from jostle.storage.disk_space import naming_a_full_disk
from jostle.storage.store import Store
from jostle.workflow.cluster.ray_train import RayTrain, hide_gpus, limit_threads
from jostle.workflow.loop.tasks import register_worker
from jostle.workflow.supervisor.logs import log_to

if TYPE_CHECKING:
    from jostle.collector.collect import Collector


class CollectorActor:
    def __init__(
        self, path: Path, settings: CollectorSettings, index: int, confirmed: bool
    ) -> None:
        self._path, self._arguments = path, (settings, index, confirmed)

    @cached_property
    def _collector(self) -> Collector:
        """Open the cell for the actor's life. Ray takes an error in `__init__` for a death."""
        from jostle.collector.collect import Collector

        return Collector(_prepare(self._path, threads=1), *self._arguments).__enter__()

    def collect(self, reports: Path, attempt: int, seconds: float) -> AttemptResult:
        with naming_a_full_disk(self._path):
            progress = register_worker(reports)
            return self._collector.collect(progress, attempt, seconds)


def label(path: Path, name: str, settings: LabelingSettings, reports: Path) -> None:
    with naming_a_full_disk(path):
        Store(path)  # A node that cannot see it says so, and not that some file is missing.
        register_worker(reports)(f"labelling {name}", 0)
        from jostle.labeling.job import label_stored

        label_stored(_prepare(path, threads=1), [name], settings)


def finetune(path: Path, settings: FinetuneSettings, launch: RayTrain, reports: Path) -> str:
    if settings.device == "cpu":
        hide_gpus()
    from jostle.finetune import job

    store = _prepare(path, threads=os.process_cpu_count() - launch.cores_to_leave)
    with naming_a_full_disk(path):
        return job.finetune(store, settings, None, register_worker(reports), launch).name


def _prepare(path: Path, threads: int) -> Store:
    limit_threads(threads)
    store = Store(path)
    log_to(store)
    return store
