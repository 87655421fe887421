"""A run's queue of episodes to label."""

from collections import deque

from jostle.core.errors import Halt, JostleError, RetriesSpent, StoreError
from jostle.storage.set_aside import set_aside, set_aside_episodes
from jostle.storage.store import Store
from jostle.workflow import workers
from jostle.workflow.messages import Job, Line
from jostle.workflow.retries import Retries
from jostle.workflow.tasks import Task, TaskLost

_RETRIES = 2
_EPISODES_A_PROCESS = 100


class Backlog:
    """The store's episodes, as far as a run must know them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.known: set[str] = set(set_aside_episodes(store))
        self.waiting: deque[str] = deque()
        self.labeled = 0
        self.look()

    def look(self) -> None:
        """For any that were imported, or committed by a collector that then died."""
        for name in self._store.episodes():
            self.add(name)

    def add(self, name: str) -> None:
        if name not in self.known:
            self.known.add(name)
            if self._store.label_versions(name):
                self.labeled += 1
            else:
                self.waiting.append(name)


class Labelers:
    def __init__(self, job: Job, store: Store, line: Line, backlog: Backlog) -> None:
        import ray

        self._config, self._store, self._line, self._backlog = job.config, store, line, backlog
        self._running: dict[int, tuple[str, Task]] = {}
        self._retries: dict[str, Retries] = {}
        self._label = ray.remote(
            num_cpus=1, max_retries=0, max_calls=_EPISODES_A_PROCESS, scheduling_strategy="SPREAD"
        )(workers.label)
        self.is_stuck = False
        """Whether the cluster has had no worker for the last task."""

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._backlog.waiting)

    def poll(self) -> None:
        for slot, (name, task) in list(self._running.items()):
            if task.is_over():
                del self._running[slot]
                self._ended(name, task)
        waiting = self._backlog.waiting
        for slot in set(range(self._config.run.labelers)) - self._running.keys():
            if waiting and waiting[0] in self._retries and not self._retries[waiting[0]].is_ready:
                waiting.rotate(-1)
            elif waiting:
                self._start(slot, waiting.popleft())

    def cancel(self) -> None:
        import ray

        for _, task in self._running.values():
            ray.cancel(task.ref, force=True)

    def _start(self, slot: int, name: str) -> None:
        run = self._config.run
        try:
            frames = len(self._store.record(name).frame_names)
        except StoreError as error:
            return self._give_up(name, error)
        seconds = run.stall_seconds + run.label_seconds_a_frame * frames
        task = Task(self._store, f"labeller {slot}", seconds)
        task.ref = self._label.remote(self._store.path, name, self._config.labeling, task.file)
        self._running[slot] = name, task
        return None

    def _ended(self, name: str, task: Task) -> None:
        import ray

        try:
            task.result()
        except Halt:
            raise
        except JostleError as error:
            ray.cancel(task.ref, force=True)
            self.is_stuck = isinstance(error, TaskLost) and not ray.cluster_resources().get("CPU")
            if not self._store.label_versions(name):
                return self._failed(name, error)
        self.is_stuck = False
        self._retries.pop(name, None)
        self._backlog.labeled += 1
        return None

    def _failed(self, name: str, error: JostleError) -> None:
        retries = Retries(_RETRIES, self._config.run.first_wait_seconds)
        try:
            if not isinstance(error, TaskLost):
                self._retries.setdefault(name, retries).failed(error)
        except RetriesSpent:
            self._give_up(name, error)
        else:
            self._backlog.waiting.append(name)
            self._line.note(f"Labelling {name}: {error}; it goes back in the queue", "fault")

    def _give_up(self, name: str, error: JostleError) -> None:
        self._retries.pop(name, None)
        set_aside(self._store, name, str(error))
        self._line.note(f"{name} is set aside, unlabelled: {error}", "problem")
