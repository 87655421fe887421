"""What passes between a run's watchdog and its coordinator."""

import logging
import math
import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

from jostle.core.errors import Halt
from jostle.storage.run.control import Ending
from jostle.workflow.config import Config

type Activity = tuple[str, float]
"""An activity is a stage, and the share of it that is done."""
type Kind = Literal["event", "episode", "fault", "problem", "notice"]
"""An `episode` is a whole one. A `fault` is tried again, and a `problem` has been given up. A
`notice` is of something on the table that a person should see to."""


@dataclass(frozen=True)
class Job:
    store: Path
    config: Config
    episodes: int | None = None
    deadline: float = math.inf
    """The deadline is by `time.monotonic`, which a host's processes share."""
    on_ray: bool = True
    takes_jobs: bool = True
    confirmed: bool = False
    """A person has said that a real arm may move. No config file can."""
    restarted: bool = False
    """A coordinator of this run has died, perhaps in the middle of a motion."""
    given_up: dict[str, Halt] = field(default_factory=dict)
    """These robots must not move again, each for its reason."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Note:
    text: str
    kind: Kind = "event"
    retry: str = ""

    def __str__(self) -> str:
        return f"{self.text}; {self.retry}" if self.retry else self.text


@dataclass
class RunStatus:
    """The coordinator's state, and its notes since it was last sent."""

    episodes: int = 0
    labeled: int | None = None
    doing: dict[str, Activity] = field(default_factory=dict)
    paused: bool = False
    robot_nodes: tuple[str, ...] = ()
    on_persistent_node: bool = False
    given_up: dict[str, Halt] = field(default_factory=dict)
    halt: Halt | None = None
    """This halt is about to end the run."""
    finetune_advice: str | None = None
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class End:
    cause: Ending | Literal["recycle"]
    reason: str


TOLD_TO_STOP = End("user_stop", "`jostle stop` was given")


class WatchdogLink:
    """The coordinator's end of the pipe. Each status that it sends shows that it is not hung."""

    def __init__(self, connection: Connection, job: Job) -> None:
        self._connection, self.status = connection, RunStatus(given_up=dict(job.given_up))

    def note(self, text: str, kind: Kind = "event", retry: str = "") -> None:
        self.status.notes.append(note := Note(text, kind, retry))
        logging.getLogger(__name__).info("%s", note)

    def send(self) -> None:
        self._connection.send(self.status)
        self.status.notes = []
