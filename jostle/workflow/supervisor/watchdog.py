"""Keep a run's coordinator going, and record how the run ends.

It imports neither Ray nor torch, so that whatever kills the coordinator spares this process.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from multiprocessing import Pipe
from typing import BinaryIO

from filelock import Timeout

from jostle.core.errors import ArmHalted, Halt, JostleError, StoreError, UserStop
from jostle.storage.disk_space import check_free_space, naming_a_full_disk
from jostle.storage.run.control import RunControl, RunRecord
from jostle.storage.run.journal import Journal, storable
from jostle.storage.store import Store
from jostle.workflow.cluster import persistent_node
from jostle.workflow.cluster.head import remove_abandoned_folders
from jostle.workflow.supervisor.messages import TOLD_TO_STOP, End, Job, Note, RunStatus
from jostle.workflow.supervisor.restart_policy import RestartPolicy

_HALT_S = 60
"""After a signal, the arm has this long to stop and its frames to be committed."""
_START_S = 240
"""Ray has this long to start, if that is longer than `run.stall_seconds`."""


@dataclass
class SupervisedRun:
    """What a run has done so far, and is doing."""

    job: Job
    record: RunRecord
    first_episode: int
    first_model: int
    """The run's first episode and first model have these numbers."""
    status: RunStatus = field(default_factory=RunStatus)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    signal: int | None = None


class Watchdog:
    def __init__(self, store: Store, run: SupervisedRun, lines: deque[str]) -> None:
        self._store, self._run, self._lines, self._job = store, run, lines, run.job
        self._control, self._written = RunControl(store), run.record.model_copy()
        self._journal = Journal(store)
        self._settings = settings = run.job.config.run
        self._restarts = RestartPolicy(settings.retries, settings.first_wait_seconds)
        self._kill_at = float("inf")
        self._has_worked, self._at_rest = False, True

    def run(self) -> None:
        with self._taking_signals():
            self._journal.begin(self._run.record.started)
            try:
                end = self._keep_running()
            except Halt as error:
                end = End(error.cause, str(error))
            self._finish(end)

    @contextmanager
    def _taking_signals(self) -> Iterator[None]:
        """Make a signal stop the arm and keep its frames. A second one does not wait for that."""

        def halt(number: int, _: object) -> None:
            self._kill_at = time.monotonic() + (0 if self._run.signal else _HALT_S)
            self._run.signal = self._run.signal or number
            try:
                self._control.give("halt")
            except OSError:
                self._kill_at = 0

        with ExitStack() as restore:
            # Ctrl-Z too, which would freeze this process and leave the arm going.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
                if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    restore.callback(signal.signal, number, signal.signal(number, halt))
            yield

    def _keep_running(self) -> End:
        run = self._run
        while not run.signal:
            try:
                with naming_a_full_disk(self._store.path):
                    if "stop" in (orders := self._control.orders()):
                        break
                    if not self._restarts.is_ready:
                        paused = "pause" in orders and self._at_rest
                        self._receive(replace(run.status, doing={}, notes=[], paused=paused))
                        time.sleep(0.2)
                        continue
                    self._store.check_format()
                    check_free_space(self._store.path, self._settings.keep_free_gb)
                    end = self._run_coordinator()
            except OSError as error:
                end = End("killed", str(error))
            self._bring_robots_to_rest()
            # What worked once was not the user's mistake: a cluster may be down for a while.
            if end.cause == "killed" or (end.cause == "bad_input" and self._has_worked):
                self._prepare_restart(end.reason)
            elif end.cause != "recycle":
                return end
        return TOLD_TO_STOP

    def _prepare_restart(self, reason: str) -> None:
        """Count the coordinator's death, or raise the `Halt` that rules a restart out."""
        status = self._run.status
        halts = list(status.given_up.values())
        if halt := status.halt or (halts[0] if len(halts) == self._settings.cells else None):
            raise halt
        if status.on_persistent_node and persistent_node.was_stopped():
            raise UserStop("`jostle cluster stop` was given")
        if self._run.signal:
            return
        if not self._job.config.may_restart_arm:
            raise ArmHalted.after(f"the run's coordinator: {reason}")
        self._job = replace(self._job, restarted=True, given_up=status.given_up)
        note = Note(f"The coordinator: {reason}", "fault", self._restarts.failed(reason))
        logging.getLogger(__name__).info("%s", note)
        self._count(note)

    def _bring_robots_to_rest(self) -> None:
        """Halt any collector. On a cluster that stays up, one may outlive the coordinator."""
        with suppress(OSError, StoreError):
            self._store.check_format()
            self._control.give("halt")
            try:
                for cell in range(self._settings.cells):
                    with self._store.lock(f"collector-{cell}").acquire(timeout=_HALT_S):
                        pass
                self._at_rest = True
            except Timeout:
                self._at_rest = False
            self._control.withdraw("halt")

    def _finish(self, end: End) -> None:
        assert end.cause != "recycle"
        record = self._run.record
        record.state, record.ended = "ended", time.time()
        record.cause, record.reason = end.cause, storable(end.reason)
        if self._run.signal and end.cause == "user_stop":
            record.reason = f"it was sent {signal.Signals(self._run.signal).name}"
        with suppress(OSError, StoreError):  # A newer release's store is not ours to write.
            self._store.check_format()
            for order in self._control.orders():
                self._control.withdraw(order)
            if not self._at_rest:
                self._control.give("halt")
                record.reason += "; a collector has not yet answered the order to halt"
            self._control.write(record)
            self._journal.add("ended", record.reason, record.cause)
            logging.getLogger(__name__).info("The run has ended: %s", record.reason)

    def _run_coordinator(self) -> End:
        ours, theirs = Pipe()
        with ours:
            with theirs:
                module = "jostle.workflow.supervisor.coordinator"
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Or Ctrl-C would kill it in mid-motion.
                )
            threading.Thread(target=_copy_to_log, args=[process.stdout], daemon=True).start()
            try:
                ours.send(self._job)
                silence, limit = 0.0, max(self._settings.stall_seconds, _START_S)
                while silence < limit and time.monotonic() < self._kill_at:
                    if not ours.poll(0.25):
                        silence += 0.25
                    elif isinstance(message := ours.recv(), End):
                        return message
                    else:
                        silence = 0.0
                        limit = self._settings.stall_seconds if message.doing else limit
                        self._receive(message)
                return End("killed", f"it gave no sign of life for {silence:.0f} s")
            except EOFError, ConnectionError:
                return End("killed", "its process died")
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                remove_abandoned_folders()

    def _receive(self, status: RunStatus) -> None:
        run = self._run
        status.finetune_advice = status.finetune_advice or run.status.finetune_advice
        run.status, run.record.robot_nodes = status, status.robot_nodes
        if status.paused != (run.record.state == "paused"):
            self._journal.add("paused" if status.paused else "resumed")
        run.record.state = "paused" if status.paused else "running"
        self._journal.still_alive()
        for note in status.notes:
            self._count(note)
        with suppress(OSError, JostleError):
            if run.record != self._written:
                self._store.check_format()
                self._control.write(run.record)
                self._written = run.record.model_copy()

    def _count(self, note: Note) -> None:
        record = self._run.record
        self._lines.append(text := storable(str(note)))
        if note.kind == "episode":
            self._has_worked = True
            self._restarts.succeeded()
        elif note.kind == "notice":
            self._journal.add(note.kind, text)
            self._run.notices.append(text)
        elif note.kind != "event":
            self._journal.add(note.kind, note.text, retry=note.retry)
            record.faults, record.last_fault = record.faults + 1, text
            self._run.problems += [text] * (note.kind == "problem")


def _copy_to_log(output: BinaryIO) -> None:
    """Copy the coordinator's output to the log. Ray prints pages about each worker that dies."""
    with output:
        for line in output:
            logging.getLogger(__name__).info("%s", line[:400].decode(errors="replace").rstrip())
