"""Orders to a run, and its account of itself, in files that every host of the store can see."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from jostle.core.errors import Cause, InputError
from jostle.core.files import read_json
from jostle.storage.commit import write_whole
from jostle.storage.store import Store

Order = Literal["pause", "stop", "halt"]
"""`pause` and `stop` let the action under way finish. `halt` stops the arm where it is."""

type Ending = Cause | Literal["finished", "time_up", "bad_input", "killed"]

KILLED = "it was killed, or its machine went down"
_BALLAST_BYTES = 2**18


class RunRecord(BaseModel):
    state: Literal["running", "paused", "ended"] = "running"
    cause: Ending | None = None
    reason: str | None = None
    started: float
    ended: float | None = None
    faults: int = 0
    last_fault: str | None = None
    robot_nodes: tuple[str, ...] = ()
    """These are Ray's ids of the robots' nodes, so that a submitted job can keep off them."""

    @property
    def summary(self) -> str:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.ended or self.started))
        if self.state != "ended":
            return f"is {self.state}; it began at {when}"
        return f"ended{f' at {when}' * bool(self.ended)}: {self.reason}"


class RunControl:
    def __init__(self, store: Store) -> None:
        self._store, self._orders = store, store.work / "orders"
        self._file, self._ballast = store.work / "run.json", store.work / "ballast"

    def orders(self) -> set[str]:
        # Listed, since NFS may remember for a minute that a file of some name was not there.
        with suppress(FileNotFoundError):
            return set(os.listdir(self._orders)) & set(get_args(Order))  # noqa: PTH208
        return set()

    def give(self, order: Order) -> None:
        (self._orders / order).touch()

    def withdraw(self, order: str) -> None:
        (self._orders / order).unlink(missing_ok=True)

    def begin(self) -> RunRecord:
        """Begin a run, with its lock held. Room is kept in which to report a full disk."""
        self._orders.mkdir(exist_ok=True)
        for order in self.orders():
            self.withdraw(order)
        self.write(record := RunRecord(started=time.time()))
        with suppress(OSError):
            self._ballast.write_bytes(os.urandom(_BALLAST_BYTES))
        return record

    def write(self, record: RunRecord) -> None:
        if record.state == "ended":
            self._ballast.unlink(missing_ok=True)
        write_whole(self._file, record.model_dump_json())

    def record(self) -> RunRecord | None:
        """Read the record of the run that is going, or else of the last."""
        record = self._read()
        if record and record.state != "ended" and not self._is_locked():
            started, record = record.started, self._read()  # It may have ended just now.
            if record and record.started == started and record.state != "ended":
                record.state, record.cause, record.reason = "ended", "killed", KILLED
        return record

    def _is_locked(self) -> bool:
        """Tell whether the run's lock is held. Unlike `filelock`, this writes nothing."""
        try:
            with Path(self._store.lock("run").lock_file).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    def _read(self) -> RunRecord | None:
        with suppress(InputError):
            return read_json(self._file, RunRecord)
        return None
