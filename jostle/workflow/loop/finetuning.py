"""A run's fine-tuning: when it is due, and what is changed when it fails."""

from jostle.core.errors import Halt, JostleError, OutOfMemory, RetriesSpent, TrainingDiverged
from jostle.finetune.selection import labeled_by_split
from jostle.finetune.settings import FinetuneSettings
from jostle.models.configs import Size, read_segmenter_config
from jostle.storage.store import Store
from jostle.workflow.cluster.placement import check_cluster
from jostle.workflow.cluster.ray_train import RayTrain
from jostle.workflow.loop import workers
from jostle.workflow.loop.tasks import RayTask
from jostle.workflow.supervisor.messages import Job, WatchdogLink
from jostle.workflow.supervisor.restart_policy import FINETUNE_RETRIES, RestartPolicy

_MIN_DEFAULT_CROPS = {"small": 6, "paper": 4}


class FinetuneScheduler:
    def __init__(self, job: Job, store: Store, link: WatchdogLink) -> None:
        self._config, self._store, self._link = job.config, store, link
        self._settings = job.config.finetune
        self._restarts = RestartPolicy(FINETUNE_RETRIES, job.config.run.first_wait_seconds)
        self._trained_at = store.models.records()[-1].labeled_episodes
        self._labeled = 0
        self.task: RayTask | None = None

    def is_due(self, labeled: int) -> bool:
        new = labeled - self._trained_at
        return new >= self._config.run.finetune_every and all(labeled_by_split(self._store))

    def start(self, labeled: int, robots: frozenset[str], cores_to_leave: int) -> None:
        """Start fine-tuning, on other nodes than the robots' if those have what it needs."""
        import ray

        if not self._restarts.is_ready:
            return None
        self._labeled = labeled
        try:
            place = check_cluster(self._settings, self._store.work, robots)
        except JostleError as error:
            return self._failed(error)
        launch = RayTrain(place, cores_to_leave if robots & set(place.nodes) else 0)
        self.task = RayTask(self._store, "trainer", self._config.run.stall_seconds)
        # This one only waits for Ray Train's workers, and judges, with any GPU that its node has.
        remote = ray.remote(
            num_cpus=0,
            max_retries=0,
            max_calls=1,
            label_selector={"ray.io/node-id": place.nodes[0]},
        )(workers.finetune)
        self.task.ref = remote.remote(self._store.path, self._settings, launch, self.task.file)
        self._link.note(f"Fine-tuning, with {labeled} labelled episodes")
        return None

    def poll(self) -> None:
        if self.task is None or not self.task.is_over():
            return
        try:
            name = self.task.result()
        except Halt:
            raise
        except JostleError as error:
            self.cancel()
            # It may have died after its model was committed.
            newest = self._store.models.records()[-1]
            self._trained_at = max(self._trained_at, newest.labeled_episodes)
            self._failed(error)
        else:
            self.task = None
            self._begin_afresh()
            self._link.note(self._store.models.record(name).outcome)

    def cancel(self) -> None:
        """Cancel the job. The next start goes on from its checkpoint."""
        if self.task:
            self.task.cancel()
        self.task = None

    def _failed(self, error: JostleError) -> None:
        try:
            retry = self._restarts.failed(error)
        except RetriesSpent:
            self._begin_afresh()
            self._link.note(f"Fine-tuning failed, and waits for more episodes: {error}", "problem")
        else:
            size = read_segmenter_config(self._store.models.usable()[1]).size
            change = _remedy(error, self._settings, size)
            self._settings = self._settings.model_copy(update=change)
            how = "".join(f", with {key} {value:g}" for key, value in change.items())
            self._link.note(f"Fine-tuning: {error}", "fault", retry + how)

    def _begin_afresh(self) -> None:
        self._trained_at, self._settings = self._labeled, self._config.finetune
        self._restarts.succeeded()


def _remedy(error: JostleError, settings: FinetuneSettings, size: Size) -> dict[str, float]:
    if isinstance(error, TrainingDiverged):
        return {"learning_rate": settings.rate(size) / 4}
    if isinstance(error, OutOfMemory):
        crops = settings.crops or _MIN_DEFAULT_CROPS[size]
        return {"crops": -(-crops // 2), "most_frames": -(-settings.most_frames // 2)}
    return {}
