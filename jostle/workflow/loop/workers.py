"""What runs on Ray's workers. Results go to the store; only names come back."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jostle.collector.attempt import AttemptResult
from jostle.collector.settings import CollectorSettings
from jostle.finetune.settings import FinetuneSettings
from jostle.labeling.settings import LabelingSettings
from jostle.storage.disk_space import naming_a_full_disk
from jostle.storage.store import Store
from jostle.workflow.cluster.head import usable_cores
from jostle.workflow.cluster.ray_train import RayTrain, hide_gpus
from jostle.workflow.loop.tasks import signing_on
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
        """Open for the actor's life. Ray would report an error in `__init__` as a death."""
        from jostle.collector.collect import Collector

        return Collector(_prepare(self._path, threads=1), *self._arguments).__enter__()

    def collect(self, reports: Path, attempt: int, seconds: float) -> AttemptResult:
        with naming_a_full_disk(self._path):
            progress = signing_on(reports)
            return self._collector.collect(progress, attempt, seconds)


def label(path: Path, name: str, settings: LabelingSettings, reports: Path) -> None:
    with naming_a_full_disk(path):
        Store(path)  # A node that cannot see it says so, and not that some file is missing.
        signing_on(reports)(f"labelling {name}", 0)
        from jostle.labeling.job import label_stored

        label_stored(_prepare(path, threads=1), [name], settings)


def finetune(path: Path, settings: FinetuneSettings, launch: RayTrain, reports: Path) -> str:
    if settings.device == "cpu":
        hide_gpus()
    from jostle.finetune import job

    store = _prepare(path, threads=max(usable_cores() - launch.cores_to_leave, 1))
    with naming_a_full_disk(path):
        return job.finetune(store, settings, None, signing_on(reports), launch).name


def _prepare(path: Path, threads: int) -> Store:
    import cv2
    import torch

    cv2.setNumThreads(1)
    torch.set_num_threads(threads)
    store = Store(path)
    log_to(store)
    return store
