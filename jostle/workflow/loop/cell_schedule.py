"""When a cell works, rests, is tried again or is given up. It is the same with Ray and without."""

from jostle.collector.attempt import AttemptResult
from jostle.core.errors import ArmHalted, ArmLost, CameraMoved, Collision, Halt, RetriesSpent
from jostle.storage.store import Store
from jostle.workflow.supervisor.messages import TOLD_TO_STOP, End, Job, Line
from jostle.workflow.supervisor.restart_policy import RestartPolicy


class CellSchedule:
    def __init__(self, job: Job, store: Store, line: Line, role: str) -> None:
        self._job, self._store, self._line, self.role = job, store, line, role
        self.restarts = RestartPolicy(job.config.run.retries, job.config.run.first_wait_seconds)
        self._may_be_unparked = job.restarted

    @property
    def given_up(self) -> Halt | None:
        return self._line.report.given_up.get(self.role)

    def seconds_of_work(self, wanted: bool) -> float | None:
        """For its next turn, or None if it has nothing to do. At 0 it only goes to the park."""
        if self.given_up:
            return None
        if wanted and self._job.seconds_left > 0:
            return self._job.seconds_left
        return 0.0 if self._may_be_unparked else None

    def ended(self, turn: AttemptResult) -> None:
        """Raises a `Halt` that concerns the whole run."""
        self._may_be_unparked = not turn.parked
        if turn.name:
            record = self._store.record(turn.name)
            self._line.note(
                f"Collected {turn.name}: {len(record.frame_names)} frames, with {record.model}",
                "event" if record.fault else "episode",
            )
        for notice in turn.notices:
            self._line.note(f"The {self.role}: {notice}", "notice")
        try:
            if isinstance(turn.error, Collision) and not self._job.config.may_restart_arm:
                raise ArmHalted.after(turn.error)
            if turn.error:
                retry = self.restarts.failed(turn.error)
                self._line.note(f"The {self.role}: {turn.error}", "fault", retry)
            elif turn.name:
                self.restarts.succeeded()
        except (ArmHalted, ArmLost, CameraMoved, RetriesSpent) as error:
            self._line.report.given_up[self.role] = error
            self._line.note(f"The {self.role} has stopped for good: {error}", "problem")
            self._line.send()


def ending(job: Job, shifts: list[CellSchedule], orders: set[str], episodes: int) -> End:
    """Of a run that has nothing left to wait for."""
    halts = [shift.given_up for shift in shifts if shift.given_up]
    if len(halts) == len(shifts):
        return End(halts[0].cause, str(halts[0]))
    if orders & {"stop", "halt"}:
        return TOLD_TO_STOP
    if job.episodes is not None and episodes >= job.episodes:
        return End("finished", f"the store holds {episodes} episodes")
    return End("time_up", "the time is up")
