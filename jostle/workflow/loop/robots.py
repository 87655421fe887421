"""A run's cells: a Ray actor for each, pinned to its host."""

from typing import Any

from jostle.collector.attempt import AttemptResult
from jostle.collector.settings import EPISODES_A_PROCESS
from jostle.core.errors import ArmHalted, CellFault, Halt, InputError, JostleError
from jostle.storage.store import Store
from jostle.workflow.cluster.placement import node_of
from jostle.workflow.loop import workers
from jostle.workflow.loop.cell_schedule import CellSchedule
from jostle.workflow.loop.tasks import RayTask
from jostle.workflow.supervisor.messages import Job, WatchdogLink


class Robot:
    def __init__(self, job: Job, store: Store, link: WatchdogLink, index: int) -> None:
        self._job, self._store, self._index = job, store, index
        hosts, cells = job.config.run.robot_hosts, job.config.run.cells
        self._host = hosts[index % len(hosts)] if hosts else None
        self.schedule = CellSchedule(job, store, link, "robot" if cells == 1 else f"robot {index}")
        self.node = "" if job.restarted else node_of(self._host)
        self.task: RayTask | None = None
        self._actor: Any = None
        self._attempts = 0

    def start(self, seconds: float) -> None:
        import ray

        if self._actor is None:
            try:
                self.node = node_of(self._host)
            except InputError as error:
                return self.schedule.ended(AttemptResult(error=CellFault(str(error))))
            actor = ray.remote(
                num_cpus=0,  # So that it neither waits for a core, nor keeps one from others.
                label_selector={"ray.io/node-id": self.node},
                runtime_env={"env_vars": {"RAY_worker_niceness": "0"}},
            )(workers.CollectorActor)
            settings = self._job.config.collector
            self._actor = actor.remote(self._store.path, settings, self._index, self._job.confirmed)
        task = RayTask(self._store, self.schedule.role, self._job.config.run.stall_seconds)
        task.ref = self._actor.collect.remote(task.file, self.schedule.restarts.failures, seconds)
        self.task = task
        return None

    def poll(self) -> AttemptResult | None:
        """Return the attempt that has just ended, if one has. No call is ever made twice."""
        if self.task is None or not self.task.is_over():
            return None
        task, self.task, self._attempts = self.task, None, self._attempts + 1
        try:
            attempt: AttemptResult = task.result()
        except InputError:
            raise
        except JostleError as error:
            self._kill_actor()
            fault = CellFault if self._job.config.may_restart_arm else ArmHalted.after
            attempt = AttemptResult(error=error if isinstance(error, Halt) else fault(str(error)))
        if self._attempts % EPISODES_A_PROCESS == 0 and not self._job.config.collector.arm:
            self._kill_actor()
        return attempt

    def _kill_actor(self) -> None:
        import ray

        if self._actor is not None:
            ray.kill(self._actor)
        self._actor = None
