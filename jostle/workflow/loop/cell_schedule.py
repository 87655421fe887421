"""When a cell works, rests, is tried again or is given up. It is the same with Ray and without."""

from jostle.collector.attempt import AttemptResult
from jostle.core.errors import ArmHalted, ArmLost, CameraMoved, Collision, Halt, RetriesSpent
from jostle.storage.store import Store
from jostle.workflow.supervisor.messages import TOLD_TO_STOP, End, Job, WatchdogLink
from jostle.workflow.supervisor.restart_policy import RestartPolicy


class CellSchedule:
    def __init__(self, job: Job, store: Store, link: WatchdogLink, role: str) -> None:
        self._job, self._store, self._link, self.role = job, store, link, role
        self.restarts = RestartPolicy(job.config.run.retries, job.config.run.first_wait_seconds)
        self._may_be_unparked = job.restarted

    @property
    def given_up(self) -> Halt | None:
        return self._link.status.given_up.get(self.role)

    def seconds_of_work(self, wanted: bool) -> float | None:
        """Return the next attempt's time limit, or None if there is no work. At 0 it only parks."""
        if self.given_up:
            return None
        if wanted and self._job.seconds_left > 0:
            return self._job.seconds_left
        return 0.0 if self._may_be_unparked else None

    def ended(self, attempt: AttemptResult) -> None:
        """Take note of an attempt's result. A `Halt` that concerns the whole run is raised."""
        self._may_be_unparked = not attempt.parked
        if attempt.name:
            record = self._store.record(attempt.name)
            self._link.note(
                f"Collected {attempt.name}: {len(record.frame_names)} frames, with {record.model}",
                "event" if record.fault else "episode",
            )
        for notice in attempt.notices:
            self._link.note(f"The {self.role}: {notice}", "notice")
        try:
            if isinstance(attempt.error, Collision) and not self._job.config.may_restart_arm:
                raise ArmHalted.after(attempt.error)
            if attempt.error:
                retry = self.restarts.failed(attempt.error)
                self._link.note(f"The {self.role}: {attempt.error}", "fault", retry)
            elif attempt.name:
                self.restarts.succeeded()
        except (ArmHalted, ArmLost, CameraMoved, RetriesSpent) as error:
            self._link.status.given_up[self.role] = error
            self._link.note(f"The {self.role} has stopped for good: {error}", "problem")
            self._link.send()


def ending(job: Job, schedules: list[CellSchedule], orders: set[str], episodes: int) -> End:
    """Return how a run ends that has nothing left to wait for."""
    halts = [schedule.given_up for schedule in schedules if schedule.given_up]
    if len(halts) == len(schedules):
        return End(halts[0].cause, str(halts[0]))
    if orders & {"stop", "halt"}:
        return TOLD_TO_STOP
    if job.episodes is not None and episodes >= job.episodes:
        return End("finished", f"the store holds {episodes} episodes")
    return End("time_up", "the time is up")
