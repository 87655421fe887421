"""The loop of `jostle collect`: one cell, in the coordinator's own process, with no Ray."""

import time

from jostle.collector.settings import EPISODES_A_PROCESS
from jostle.storage.disk_space import check_free_space
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from jostle.workflow.loop.cell_schedule import CellSchedule, ending
from jostle.workflow.supervisor.messages import End, Job, WatchdogLink


def collect(job: Job, store: Store, link: WatchdogLink) -> End:
    from jostle.collector.collect import Collector

    def progress(stage: str, done: float) -> None:
        link.status.doing = {"robot": (stage, done)}
        link.send()

    control, status = RunControl(store), link.status
    schedule = CellSchedule(job, store, link, "robot")
    status.episodes, attempts = len(store.episodes()), 0
    deleted, simulated = store.next_number() - status.episodes, not job.config.collector.arm
    with Collector(store, job.config.collector, confirmed=job.confirmed) as collector:
        while True:
            orders = control.orders()
            wanted = job.episodes is None or status.episodes < job.episodes
            seconds = schedule.seconds_of_work(wanted)
            if seconds is None or orders - {"pause"} or (orders and job.seconds_left <= 0):
                return ending(job, [schedule], orders, status.episodes)
            status.paused, status.doing = "pause" in orders, {}
            link.send()
            if status.paused or not schedule.restarts.is_ready:
                time.sleep(0.2)
            elif attempts >= EPISODES_A_PROCESS and simulated and not schedule.restarts.failures:
                return End("recycle", "PyBullet leaks")
            else:
                check_free_space(store.path, job.config.run.keep_free_gb)
                schedule.ended(collector.collect(progress, schedule.restarts.failures, seconds))
                status.episodes, attempts = store.next_number() - deleted, attempts + 1
