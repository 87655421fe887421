"""A run's queue of episodes to label."""

import math
from collections import Counter, deque
from functools import partial

from jostle.core.errors import Halt, JostleError, StoreError
from jostle.storage.run.journal import storable
from jostle.storage.run.quarantine import quarantine, quarantined_episodes
from jostle.storage.screening import announce
from jostle.storage.store import Store, skipping_damage
from jostle.workflow.loop import workers
from jostle.workflow.loop.tasks import WAITING, RayTask, TaskLost
from jostle.workflow.supervisor.messages import Job, WatchdogLink
from jostle.workflow.supervisor.restart_policy import RestartPolicy

_CRASHES, _LOSSES = 3, 9
"""This many quarantine an episode. It may be what takes a node down, but is less likely to be."""
_STUCK_AFTER = 8
_EPISODES_A_PROCESS = 100


class Backlog:
    """The store's episodes, as far as a run must know them: which are labelled, and which wait."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.known: set[str] = set(quarantined_episodes(store))
        self.waiting: deque[str] = deque()
        self.labeled = 0
        self.rescan()

    def rescan(self) -> None:
        """Add any episodes that were imported, or committed by a collector that then died."""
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
    def __init__(self, job: Job, store: Store, link: WatchdogLink, backlog: Backlog) -> None:
        import ray

        self._config, self._store, self._link, self._backlog = job.config, store, link, backlog
        self._running: dict[int, tuple[str, RayTask]] = {}
        self._blame: Counter[str] = Counter()
        # For the whole queue, so that a fault that is no episode's does not run through them all.
        self._restarts = RestartPolicy(math.inf, job.config.run.first_wait_seconds)
        self._label = ray.remote(
            num_cpus=1, max_retries=0, max_calls=_EPISODES_A_PROCESS, scheduling_strategy="SPREAD"
        )(workers.label)
        self.is_stuck = False
        """Labelling that is stuck is not worth waiting for."""

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._backlog.waiting)

    def poll(self) -> None:
        for slot, (name, task) in list(self._running.items()):
            if task.is_over():
                del self._running[slot]
                self._ended(name, task)
        for slot in set(range(self._config.run.labelers)) - self._running.keys():
            if self._backlog.waiting and self._restarts.is_ready:
                self._start(slot, self._backlog.waiting.popleft())

    def cancel(self) -> None:
        for _, task in self._running.values():
            task.cancel()

    def _start(self, slot: int, name: str) -> None:
        run = self._config.run
        try:
            frames = len(self._store.record(name).frame_names)
        except StoreError as error:
            return self._failed(name, error, started=True)
        seconds = run.stall_seconds + run.label_seconds_a_frame * frames
        task = RayTask(self._store, f"labeller {slot}", seconds)
        task.ref = self._label.remote(self._store.path, name, self._config.labeling, task.file)
        self._running[slot] = name, task
        return None

    def _ended(self, name: str, task: RayTask) -> None:
        try:
            task.result()
        except Halt:
            raise
        except JostleError as error:
            task.cancel()
            if not self._store.label_versions(name):
                started = task.activity[0] != WAITING or not isinstance(error, TaskLost)
                return self._failed(name, error, started)
        with skipping_damage():
            fault = self._store.labels_record(name).fault
            announce(name, fault, partial(self._link.note, kind="problem"))
        self.is_stuck = False
        self._restarts.succeeded()
        self._backlog.labeled += 1
        return None

    def _failed(self, name: str, error: JostleError, started: bool) -> None:
        self._restarts.failed(error)
        self.is_stuck = not started or self._restarts.failures >= _STUCK_AFTER
        self._blame[name] += started * (1 if isinstance(error, TaskLost) else _LOSSES // _CRASHES)
        if self._blame[name] < _LOSSES:
            self._backlog.waiting.append(name)
            self._link.note(f"Labelling {name}: {error}", "fault", "it goes back in the queue")
        else:
            quarantine(self._store, name, storable(str(error)))
            self._link.note(f"{name} is set aside, unlabelled: {error}", "problem")
