"""The driver of `jostle run`. It keeps no state that matters: what to do next is in the store."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from jostle.collector.settings import EPISODES_A_PROCESS
from jostle.core.errors import JostleError
from jostle.finetune.selection import labeled_by_split
from jostle.labeling.parts import check_parts
from jostle.storage.store import Store
from jostle.workflow import workers
from jostle.workflow.cluster import ray_session
from jostle.workflow.config import Config
from jostle.workflow.needs import check_cluster
from jostle.workflow.ray_train import RayTrain
from jostle.workflow.reports import last_report, reporter

logger = logging.getLogger(__name__)


@dataclass
class RunState:
    """What a run has done so far, and is doing."""

    goal: int | None
    episodes: int = 0
    labeled: int = 0
    collecting: tuple[str, float] | None = None
    training: tuple[str, float] | None = None
    collected: list[str] = field(default_factory=list)
    trained: list[str] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    interrupted: bool = False
    advice: str | None = None
    """How to fine-tune once the run is over."""


def run(
    store: Store,
    config: Config,
    episodes: int | None,
    hours: float | None,
    show: Callable[[RunState], None],
    jobs: bool = True,
) -> RunState:
    """Collect, label and fine-tune at once, until the store has `episodes` or the time is up.

    On reaching `episodes` it finishes the labelling and any fine-tuning that is due. When the time
    is up it finishes only the episode under way and the labelling. With `jobs`, it says how to
    submit one.
    """
    deadline = time.monotonic() + (math.inf if hours is None else 3600 * hours)
    state = RunState(episodes)
    workers.log_to(store)
    cpus = config.run.labelers + config.finetune.workers
    check_parts(config.labeling)  # Better to fail now than in every task of the night.
    try:
        with store.exclusive("run"), ray_session(jobs, cpus) as cluster:
            saved = store.save_config(config.as_yaml())
            driver = _Driver(store, config, state, deadline)
            driver.note(f"Running on {cluster.description}")
            if jobs and cluster.jobs:
                line = cluster.jobs.line(store.path, saved)
                driver.note(f"To fine-tune from another shell:\n{line}")
                after = "" if cluster.outlives_us else " `jostle cluster start`, then"
                state.advice = f"To fine-tune now:{after}\n{line}"
            while driver.start_work():
                show(state)
                driver.wait()
    except KeyboardInterrupt:
        state.interrupted = True
    show(state)
    return state


class _Driver:
    def __init__(self, store: Store, config: Config, state: RunState, deadline: float) -> None:
        import ray

        self._ray: Any = ray
        self._store, self._config, self._state, self._deadline = store, config, state, deadline
        self._collector: Any = None
        self._collecting: Any = None
        self._collector_failed = False
        self._training: Any = None
        self._labeling: dict[Any, str] = {}
        self._waiting: list[str] = []
        self._known: set[str] = set()
        self._look_for_episodes()
        self._trained_at = store.models.records()[-1].labeled_episodes
        # Nothing is retried by Ray: a task that died may have had its effect.
        self._label = ray.remote(num_cpus=1, max_retries=0)(workers.label)
        place = check_cluster(config.finetune, store.work)
        self._gpus = place.gpus
        # This one only waits for Ray Train's workers, and judges, with any GPU that its node has.
        there = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(place.node, soft=True)
        self._finetune = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(
            workers.finetune
        ).options(scheduling_strategy=there)
        self._reports = {role: workers.report_file(store, role) for role in ("collect", "finetune")}

    def note(self, event: str) -> None:
        logger.info("%s", event)
        self._state.events.append(event)

    def start_work(self) -> bool:
        """Start whatever can start. False when nothing is left to wait for."""
        store, config, state = self._store, self._config, self._state
        in_time = time.monotonic() < self._deadline
        wanted = state.goal is None or state.episodes < state.goal
        if self._collecting is None and wanted and in_time and not self._collector_failed:
            self._start_episode()
        while self._waiting and len(self._labeling) < config.run.labelers:
            name = self._waiting.pop(0)
            self._labeling[self._label.remote(store.path, name, config)] = name
        if not in_time and self._training is not None:
            self._ray.cancel(self._training, force=True)
            self._training = None
            self.note("The time is up; the next run will go on with this fine-tuning")
        if in_time and self._training is None and self._training_is_due():
            self._trained_at = state.labeled
            reporter(self._reports["finetune"])("starting", 0)
            busy = 0 if self._collecting is None else 1 + config.run.labelers
            self._training = self._finetune.remote(store.path, config, RayTrain(self._gpus, busy))
            self.note(f"Fine-tuning, with {state.labeled} labelled episodes")
        state.collecting = self._collecting and last_report(self._reports["collect"])
        state.training = self._training and last_report(self._reports["finetune"])
        return bool(self._running())

    def wait(self) -> None:
        for task in self._ray.wait(self._running(), timeout=0.5)[0]:
            if task == self._collecting:
                self._episode_ended(task)
            elif task == self._training:
                self._training_ended(task)
            elif self._succeeded(task, f"Labelling {self._labeling.pop(task)}"):
                self._state.labeled += 1

    def _look_for_episodes(self) -> None:
        """Ours, and any that were imported meanwhile."""
        for name in self._store.episodes():
            if name not in self._known:
                self._known.add(name)
                if self._store.label_versions(name):
                    self._state.labeled += 1
                else:
                    self._waiting.append(name)
        self._state.episodes = len(self._known)

    def _running(self) -> list[Any]:
        return [task for task in (self._collecting, self._training, *self._labeling) if task]

    def _training_is_due(self) -> bool:
        new = self._state.labeled - self._trained_at
        return new >= self._config.run.finetune_every and all(labeled_by_split(self._store))

    def _start_episode(self) -> None:
        if self._collector is None:
            # It reserves no core, so that it can never keep the labeller from getting one.
            actor = self._ray.remote(num_cpus=0)(workers.CollectorActor)
            self._collector = actor.remote(self._store.path, self._config)
        reporter(self._reports["collect"])("building a pile", 0)
        self._collecting = self._collector.collect.remote()

    def _episode_ended(self, task: Any) -> None:
        self._collecting = None
        if not self._succeeded(task, "Collecting"):
            self._collector_failed = True
            return
        name = self._ray.get(task)
        self._state.collected.append(name)
        self._look_for_episodes()
        if len(self._state.collected) % EPISODES_A_PROCESS == 0:
            self._ray.kill(self._collector)
            self._collector = None
        record = self._store.record(name)
        self.note(f"Collected {name}: {len(record.frame_names)} frames, with {record.model}")
        if record.fault:
            self.note(f"{name} ended early: {record.fault}")

    def _training_ended(self, task: Any) -> None:
        self._training = None
        if self._succeeded(task, "Fine-tuning"):
            model = self._store.models.record(self._ray.get(task))
            self._state.trained.append(model.name)
            self.note(model.outcome)

    def _succeeded(self, task: Any, job: str) -> bool:
        try:
            self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            if not isinstance(cause, JostleError):
                logger.error("%s", error)
                cause = f"{type(cause).__name__}; see {self._store.work / 'run.log'}"
            self._state.problems.append(f"{job} failed: {cause}")
            self.note(self._state.problems[-1])
            return False
        return True
