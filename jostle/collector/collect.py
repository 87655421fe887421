"""Collect episodes into a store, each with the store's current model."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from jostle.collector.attempt import AttemptResult
from jostle.collector.cell.claim import claimed
from jostle.collector.cell.opening import Cell, open_cell
from jostle.collector.cell.stillness import Stillness, differ
from jostle.collector.cell.table_monitor import TableMonitor
from jostle.collector.episode import EpisodeRunner
from jostle.collector.execution.homing import Homing
from jostle.collector.perception import Perception
from jostle.collector.reset.rebuild_pile import Reset
from jostle.collector.settings import CollectorSettings
from jostle.core.episode import Episode
from jostle.core.errors import CellFault, Halt, InputError, SceneError, StoreRefused, UserStop
from jostle.core.progress import Progress, silent
from jostle.models.segmenter import NetworkSegmenter
from jostle.robot.deadlines import Stopwatch
from jostle.storage.records import Seconds
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store


class Collector:
    """Only one collector at a time may be open on each of a store's cells."""

    def __init__(
        self, store: Store, settings: CollectorSettings, index: int = 0, confirmed: bool = False
    ) -> None:
        """A real arm needs `confirmed`: a person's word that it may move."""
        if settings.arm and not confirmed:
            raise InputError("a real arm moves only once that has been confirmed")
        self._store, self._given, self._index = store, settings, index
        self._settings = settings.over_table()
        self._control, self._folder = RunControl(store), store.work / f"cells/{index}"
        self._is_persistent = settings.reset.by == "robot"
        self._held, self._opened = ExitStack(), ExitStack()
        self._cell: Cell | None = None
        self._stillness = Stillness(settings.reset.still_seconds)
        self._timer, self._was_interrupted = Stopwatch(), True
        self._is_parked, self._table = False, TableMonitor()
        self._load_segmenter = lru_cache(maxsize=1)(NetworkSegmenter.load)

    def __enter__(self) -> Self:
        with ExitStack() as held:
            try:
                held.enter_context(self._store.exclusive(f"collector-{self._index}"))
            except StoreRefused as error:
                raise CellFault("an earlier collector still holds the cell") from error
            held.enter_context(claimed(self._settings.cell_name, f"robot-{self._index}"))
            self._held = held.pop_all()
        self._folder.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        self._held.close()

    def collect(
        self, progress: Progress = silent, attempt: int = 0, seconds: float = np.inf
    ) -> AttemptResult:
        """Come to the park if need be, build a pile, run an episode on it, and commit that.

        No action begins after `seconds`, or under an order to pause or stop. Each `attempt` at one
        episode makes other choices.
        """
        deadline = time.monotonic() + seconds

        def may_go_on() -> bool:
            nonlocal deadline
            deadline = -np.inf if self._control.orders() else deadline  # For good.
            return time.monotonic() < deadline

        if self._was_interrupted:
            self._timer.lap()  # It was not waiting for software.

        settings, (model, folder) = self._settings, self._store.models.usable()
        segmenter = self._load_segmenter(folder, settings.zoom)
        seed = settings.seed, self._store.next_number(), attempt, self._index
        scene_rng, rng = np.random.default_rng(seed).spawn(2)
        (cell := self._open(scene_rng)).begin_episode()
        stillness = self._stillness if self._is_persistent else None
        perception = Perception(cell.devices, segmenter, settings.robot, stillness, self._table)
        runner = EpisodeRunner(
            cell.devices, segmenter, model, settings, rng, stillness, self._table
        )
        error: Exception | None = None
        try:
            self._prepare(perception, rng, progress, may_go_on)
            if may_go_on() and self._is_parked:
                runner.run(progress, may_go_on)
            if may_go_on() and self._is_parked and settings.pushes + settings.grasps:
                _check_useful(runner.episode)
        except Exception as caught:
            error, self._is_parked = caught, self._is_parked and isinstance(caught, SceneError)
        with suppress(CellFault, Halt):
            cell.devices.arm.stop()
        fault = None if may_go_on() else "the run was paused, stopped or out of time"
        fault = fault if error is None else str(error) or repr(error)
        self._was_interrupted = fault is not None or not self._is_parked
        episode, name = runner.episode, None
        truth = cell.truth(episode.frames)
        if episode.frames and (episode.actions or error is None or isinstance(error, UserStop)):
            spent = Seconds(**self._timer.lap())
            episode = episode.raised(self._given.robot.table_height)
            name = self._store.add_episode(episode, None, model, truth, fault, spent)
        if not isinstance(error, CellFault | Halt | None):
            raise error
        return AttemptResult(name, error, self._is_parked, self._table.take_notices())

    def _open(self, rng: np.random.Generator) -> Cell:
        if self._cell is None or not self._is_persistent:
            self._opened.close()
            self._table = TableMonitor(loses_nothing=self._is_persistent)
            orders = self._control.orders
            cell = open_cell(
                self._given, self._index, self._folder, rng, lambda: "halt" in orders(), self._timer
            )
            with self._timer.on_device():
                self._cell = self._opened.enter_context(cell)
        return self._cell

    def _prepare(
        self,
        perception: Perception,
        rng: np.random.Generator,
        progress: Progress,
        may_go_on: Callable[[], bool],
    ) -> None:
        settings, devices = self._settings, perception.devices

        def may_park() -> bool:  # Even when the time is up.
            return not self._control.orders()

        if self._was_interrupted and may_park():
            progress("recovering", 0)
            devices.camera.reconnect()
            devices.arm.recover()
            homing = Homing(devices, settings.robot, self._stillness, may_park, progress)
            self._is_parked = homing.run()
        if self._is_persistent and self._is_parked and may_go_on():
            Reset(perception, settings, rng).run(progress, may_go_on)


def _check_useful(episode: Episode) -> None:
    if not episode.actions:
        raise SceneError("no push or grasp passes the motion checks")
    if not any(differ(*pair) for pair in pairwise(episode.frames)):
        raise SceneError("the robot's actions change nothing on the table")
