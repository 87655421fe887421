"""Progress on standard error: live bars on a terminal, and a line now and then in a log."""

import time
from typing import TYPE_CHECKING, Self

from jostle.cli.confirming import ask
from jostle.core.wording import counted

if TYPE_CHECKING:
    from jostle.workflow.supervisor.watchdog import SupervisedRun

_LOG_EVERY_S = 20


class Display:
    """A display of progress. Call it as a `Progress`, or give `show_run` to a run."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

        self._console = Console(
            stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True
        )
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._rows: dict[str, TaskID] = {}
        self._logged = time.monotonic() - _LOG_EVERY_S + 2

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def __call__(self, stage: str, done: float) -> None:
        self._show({"job": (stage, done)})

    def wait_for_enter(self, step: str) -> None:
        """Announce a step, with the bars off, since they would draw over the question."""
        self.__exit__()
        ask(f"{step} when you press Enter. ")
        self._bars.start()

    def say(self, line: str) -> None:
        self._console.print(line)

    def show_run(self, run: SupervisedRun, notes: list[str]) -> None:
        for line in notes:
            self.say(line)
        status = run.status
        goal = max(run.job.episodes or 0, status.episodes, 1)
        rows = {"episodes": (counted(status.episodes, "episode"), status.episodes / goal)}
        if status.labeled is not None:
            rows["labels"] = f"{status.labeled} labelled", status.labeled / goal
        if status.paused:
            rows["paused"] = "paused", 0
        doing = {role: (f"{role}: {stage}", done) for role, (stage, done) in status.doing.items()}
        self._show(rows | doing)

    def _show(self, rows: dict[str, tuple[str, float]]) -> None:
        for gone in self._rows.keys() - rows.keys():
            self._bars.remove_task(self._rows.pop(gone))
        for key, (text, done) in rows.items():
            if key not in self._rows:
                self._rows[key] = self._bars.add_task(text, total=1)
            self._bars.update(self._rows[key], description=text, completed=done)
        if not self._console.is_terminal and time.monotonic() - self._logged > _LOG_EVERY_S:
            self._logged = time.monotonic()
            self.say("; ".join(f"{text} ({done:.0%})" for text, done in rows.values()))
