"""`jostle finetune`: train a candidate on a store's labels, and put it through the gate."""

import time
from contextlib import AbstractContextManager, suppress

from filelock import Timeout

from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.finetune.engine.worker import work
from jostle.finetune.gate.checks import read_own_frames
from jostle.finetune.gate.promotion import Gate
from jostle.finetune.selection import choose_episodes
from jostle.finetune.settings import FinetuneSettings
from jostle.finetune.task import Launcher, TrainingTask
from jostle.models.folder import write_card
from jostle.storage.disk_space import keep_newest
from jostle.storage.models.loading import stored_model
from jostle.storage.models.state import RegistryState
from jostle.storage.records import ModelRecord
from jostle.storage.screening import screen_old_labels
from jostle.storage.store import Store

_CURVES_KEPT = 20


def finetune(
    store: Store,
    settings: FinetuneSettings,
    parent: str | None = None,
    progress: Progress = silent,
    launch: Launcher = work,
) -> ModelRecord:
    """Train from `parent` (default: the current model), and record the result, won or lost.

    Jobs on one store take turns, so each is judged against the model that it would replace. One
    that was killed goes on from its checkpoint when it is asked for again.
    """
    choose_episodes(store)
    screen_old_labels(store, progress)
    own_frames = read_own_frames(settings.gate.frames) if settings.gate.frames else []
    chosen = stored_model(parent, store).name if parent else None
    if chosen in store.models.state().rolled_back:
        raise InputError(f"{chosen} was rolled back; `jostle use` it first to train from it")
    with _wait_for_lock(store, progress):
        training, validation = choose_episodes(store)
        task = _task(store, settings, chosen or store.models.usable()[0], training)
        launch(task, progress)
        excluded = store.excluded()  # Perhaps while it trained.
        held_out = [name for name in validation if name not in excluded]
        held_out = held_out[-settings.most_validation_episodes :]
        gate = Gate(store, held_out, own_frames, settings.gate, progress)
        record = _judged(store, task, gate)
        task.clear()
        store.models.discard_refused(settings.keep_refused)
        return record


def _wait_for_lock(store: Store, progress: Progress) -> AbstractContextManager[object]:
    minutes = 0
    while True:
        progress(f"waiting for any other fine-tuning job ({minutes} min)", 0)
        with suppress(Timeout):
            return store.lock("finetune").acquire(timeout=60)
        minutes += 1


def _task(
    store: Store, settings: FinetuneSettings, parent: str, training: list[str]
) -> TrainingTask:
    task = TrainingTask(
        folder=store.work / "training",
        curves=store.work / "curves" / time.strftime(f"%Y%m%d-%H%M%S-from-{parent}"),
        name=parent,
        seed=settings.seed + 1000 * len(store.models.records()),
        finetune=settings,
        store=store.path,
        label_versions={name: store.label_versions(name)[-1] for name in training},
        labeled_episodes=len(store.labeled()),
    )
    if unfinished := task.unfinished():
        return unfinished
    keep_newest(task.curves.parent, _CURVES_KEPT - 1)
    task.begin(store.models.folder(parent).copy)
    return task


def _judged(store: Store, task: TrainingTask, gate: Gate) -> ModelRecord:
    """The gate judges the weights as they were saved, which is as the robot would get them."""
    card = {
        "parent": task.name,
        "episodes": list(task.label_versions),
        "label_versions": task.label_versions,
        "seed": task.seed,
        **task.result(),
        "settings": task.settings.model_dump(mode="json"),
    }
    while True:
        state, running = store.models.state(), store.models.usable()[0]
        verdict = gate.judge(task.trained, task.name, running, state, task.label_versions)
        write_card(task.trained, card | {"scores": verdict.model_dump(mode="json")})
        with store.models.lock:
            # Meanwhile somebody may have chosen another model, or one that failed may read again.
            unchanged = _rivals(store.models.state()) == _rivals(state)
            if unchanged and store.models.usable()[0] == running:
                return store.models.add(task.trained, verdict, task.labeled_episodes)


def _rivals(state: RegistryState) -> object:
    return state.current, state.best, state.rolled_back
