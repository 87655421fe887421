"""The loop of `jostle collect`: one cell, in the coordinator's own process, with no Ray."""

import time

from jostle.collector.settings import EPISODES_A_PROCESS
from jostle.storage.disk_space import check_free_space
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from jostle.workflow.loop.cell_schedule import CellSchedule, ending
from jostle.workflow.supervisor.messages import End, Job, Line


def collect(job: Job, store: Store, line: Line) -> End:
    from jostle.collector.collect import Collector

    def progress(stage: str, done: float) -> None:
        line.report.doing = {"robot": (stage, done)}
        line.send()

    control, shift, report = RunControl(store), CellSchedule(job, store, line, "robot"), line.report
    report.episodes, turns = len(store.episodes()), 0
    gone = store.next_number() - report.episodes
    with Collector(store, job.config.collector, confirmed=job.confirmed) as collector:
        while True:
            orders = control.orders()
            wanted = job.episodes is None or report.episodes < job.episodes
            seconds = shift.seconds_of_work(wanted)
            if seconds is None or orders - {"pause"} or (orders and job.seconds_left <= 0):
                return ending(job, [shift], orders, report.episodes)
            report.paused, report.doing = "pause" in orders, {}
            line.send()
            if report.paused or not shift.restarts.is_ready:
                time.sleep(0.2)
            elif turns >= EPISODES_A_PROCESS and not (
                shift.restarts.failures or job.config.collector.arm
            ):
                return End("replace_me", "PyBullet leaks")
            else:
                check_free_space(store.path, job.config.run.keep_free_gb)
                shift.ended(collector.collect(progress, shift.restarts.failures, seconds))
                report.episodes, turns = store.next_number() - gone, turns + 1
