"""Collect episodes into a store, each with the store's current model."""

from contextlib import ExitStack
from typing import Self

import numpy as np

from jostle.collector.episode import EpisodeRunner
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import MotionError
from jostle.core.progress import Progress, silent
from jostle.models.segmenter import NetworkSegmenter
from jostle.sim.cell import simulated_cell
from jostle.storage.store import Store

_SCENES_TRIED = 5


class Collector:
    """Only one at a time may be open on a store."""

    def __init__(self, store: Store, settings: CollectorSettings) -> None:
        self._store, self._settings = store, settings
        self._open = ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(self._store.exclusive("collector"))
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def collect(self, progress: Progress = silent) -> str:
        """Run one episode on a new pile, commit it, and return its name."""
        store, settings = self._store, self._settings
        model = store.models.current().name
        segmenter = NetworkSegmenter.load(store.models.folder(model), settings.zoom)
        number = len(store.names_taken())
        for attempt in range(_SCENES_TRIED):
            scene_rng, rng = np.random.default_rng((settings.seed, number, attempt)).spawn(2)
            with simulated_cell(settings.sim, settings.robot, scene_rng) as cell:
                runner = EpisodeRunner(cell.devices, segmenter, model, settings, rng)
                try:
                    runner.run(progress)
                    fault = None
                except MotionError as error:
                    fault = str(error)
            episode = runner.episode
            if episode.actions or (episode.frames and not settings.pushes + settings.grasps):
                truth = np.stack(cell.camera.truth)
                return store.add_episode(episode, model=model, truth=truth, fault=fault)
        raise MotionError(
            f"the robot could not act on {_SCENES_TRIED} scenes in a row: "
            f"{fault or 'no push or grasp passes the motion checks'}; "
            "check collector.robot and the camera's place"
        )
