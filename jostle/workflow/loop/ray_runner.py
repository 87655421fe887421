"""The loop of `jostle run`. It keeps no state that matters: what to do next is in the store."""

import math
import time

from jostle.core.errors import Halt, UserStop
from jostle.labeling.loading import check_parts
from jostle.storage.disk_space import check_free_space
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from jostle.workflow.cluster.placement import check_cluster, check_seen, live_nodes
from jostle.workflow.cluster.session import Cluster, ray_session
from jostle.workflow.loop.cell_schedule import ending
from jostle.workflow.loop.finetuning import FinetuneScheduler
from jostle.workflow.loop.labelers import Backlog, Labelers
from jostle.workflow.loop.robots import Robot
from jostle.workflow.supervisor.messages import End, Job, WatchdogLink

_TICK_S = 0.25
_NODES_EVERY_S, _EPISODES_EVERY_S = 3, 30
_LAST_LABELS_S = 60
"""Labelling still gets this long in a run that is cut short."""


def run(job: Job, store: Store, link: WatchdogLink) -> End:
    """Collect, label and fine-tune at once.

    With enough episodes, it finishes the labelling and any fine-tuning that is due. When the time
    is up, it finishes only the labelling.
    """
    config = job.config
    check_parts(config.labeling)  # Better to fail now than in every task of the night.
    with ray_session(job.takes_jobs, config.run.labelers + config.finetune.workers) as cluster:
        saved = store.save_config(config.as_yaml())
        loop = _Loop(job, store, link)
        link.note(f"Running on {cluster.description}")
        if job.takes_jobs and cluster.jobs:
            submit = cluster.jobs.submit_command(store.path, saved)
            link.note(f"To fine-tune from another shell:\n{submit}")
            after = "" if cluster.outlives_us else " `jostle cluster start`, then"
            link.status.finetune_advice = f"To fine-tune now:{after}\n{submit}"
        return loop.run(cluster)


class _Loop:
    def __init__(self, job: Job, store: Store, link: WatchdogLink) -> None:
        self._job, self._store, self._link, self._control = job, store, link, RunControl(store)
        self._robots = [Robot(job, store, link, index) for index in range(job.config.run.cells)]
        self._nodes = live_nodes()
        if not job.restarted:  # Later, the robot goes on with whatever is left of the cluster.
            check_cluster(job.config.finetune, store.work)
            robots = self._robot_nodes
            used = [n for i, n in self._nodes.items() if i in robots or n["Resources"].get("CPU")]
            check_seen(store.work, used)
        self._backlog = Backlog(store)
        self._labelers = Labelers(job, store, link, self._backlog)
        self._finetuning = FinetuneScheduler(job, store, link)
        self._last_labels = math.inf
        self._episodes_scanned = self._nodes_scanned = time.monotonic()

    def run(self, cluster: Cluster) -> End:
        import ray

        status = self._link.status
        status.on_persistent_node = cluster.is_persistent
        while True:
            cluster.check_alive()
            orders = self._control.orders()
            try:
                busy = self._step(orders)
            except Halt as error:
                # The other robots stop too, and get to keep their frames.
                status.halt, busy = status.halt or error, True
                self._link.send()
                self._control.give("halt" if isinstance(error, UserStop) else "stop")
            self._send_status(orders)
            if not busy:
                break
            if attempts := [robot.task.ref for robot in self._robots if robot.task]:
                ray.wait(attempts, timeout=_TICK_S)
            else:
                time.sleep(_TICK_S)
        self._finetuning.cancel()
        self._labelers.cancel()
        if status.halt:
            raise status.halt
        schedules = [robot.schedule for robot in self._robots]
        return ending(self._job, schedules, orders, len(self._backlog.known))

    @property
    def _robot_nodes(self) -> frozenset[str]:
        return frozenset(robot.node for robot in self._robots)

    def _step(self, orders: set[str]) -> bool:
        """Poll everything, robots first so that none waits. Return False when all work is over."""
        for robot in self._robots:
            if attempt := robot.poll():
                if attempt.name:
                    self._backlog.add(attempt.name)
                if attempt.error:
                    self._backlog.rescan()
                robot.schedule.ended(attempt)
        if self._link.status.halt or "halt" in orders:
            return any(robot.task for robot in self._robots)
        check_free_space(self._store.path, self._job.config.run.keep_free_gb)
        collecting = self._keep_robots_going(orders)
        self._rescan()
        self._labelers.poll()
        cut_short = "stop" in orders or all(robot.schedule.given_up for robot in self._robots)
        training = self._keep_training(not cut_short and self._job.seconds_left > 0, collecting)
        if cut_short and not collecting:
            self._last_labels = min(self._last_labels, time.monotonic() + _LAST_LABELS_S)
        labeling = self._labelers.is_busy
        if labeling and self._labelers.is_stuck and not (collecting or training):
            self._link.note("Labelling keeps failing; `jostle label` does the rest", "problem")
            return False
        return collecting or training or (labeling and time.monotonic() < self._last_labels)

    def _keep_robots_going(self, orders: set[str]) -> bool:
        """Start the idle robots. Return whether any has work, now or after a wait or a pause."""
        goal, has_work = self._job.episodes, False
        may_work = "stop" not in orders and not (orders and self._job.seconds_left <= 0)
        for robot in self._robots:
            promised = len(self._backlog.known) + sum(bool(each.task) for each in self._robots)
            seconds = robot.schedule.seconds_of_work(goal is None or promised < goal)
            if may_work and not robot.task and seconds is not None:
                has_work = True
                if not orders and robot.schedule.restarts.is_ready:
                    robot.start(seconds)
        return has_work or any(robot.task for robot in self._robots)

    def _keep_training(self, may_train: bool, collecting: bool) -> bool:
        finetuning, labeled = self._finetuning, self._backlog.labeled
        finetuning.poll()
        if finetuning.task and not may_train:
            finetuning.cancel()
            self._link.note("The next run will go on with this fine-tuning")
        if may_train and not finetuning.task and finetuning.is_due(labeled):
            run = self._job.config.run
            finetuning.start(labeled, self._robot_nodes, (run.cells + run.labelers) * collecting)
            return True
        return finetuning.task is not None

    def _rescan(self) -> None:
        if time.monotonic() - self._episodes_scanned > _EPISODES_EVERY_S:
            self._episodes_scanned = time.monotonic()
            self._backlog.rescan()
        if time.monotonic() - self._nodes_scanned > _NODES_EVERY_S:
            self._nodes_scanned, before, self._nodes = time.monotonic(), self._nodes, live_nodes()
            for node in before.keys() - self._nodes.keys():
                self._link.note(f"The node {before[node]['NodeManagerAddress']} is lost", "fault")
                self._finetuning.cancel()  # Ray Train would wait for that very node to come back.

    def _send_status(self, orders: set[str]) -> None:
        status = self._link.status
        tasks = {robot.schedule.role: robot.task for robot in self._robots}
        status.paused = "pause" in orders and not any(tasks.values())
        tasks["trainer"] = self._finetuning.task
        status.doing = {role: task.activity for role, task in tasks.items() if task}
        status.episodes, status.labeled = len(self._backlog.known), self._backlog.labeled
        status.robot_nodes = tuple(sorted(self._robot_nodes))
        self._link.send()
