"""Put stored episodes through the input checks, which the robot's own never met at an import."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jostle.core.episode import EpisodeLabels
from jostle.core.errors import InputError
from jostle.core.frame import Check, Frame
from jostle.core.progress import Progress, silent
from jostle.core.sequences import mapped
from jostle.storage.records import LabelsRecord
from jostle.storage.store import Store, skipping_damage
from jostle.vision.checks.frames import check_frames, sampled

_log = logging.getLogger(__name__)


def with_skipped_checks(frames: Sequence[Frame], checks: Sequence[Check]) -> Sequence[Frame]:
    """Add these checks to the `skip_checks` of each frame's camera, when the frame is read."""

    def skipping(frame: Frame) -> Frame:
        camera = replace(frame.calibration, skip_checks=(*frame.calibration.skip_checks, *checks))
        return replace(frame, calibration=camera)

    return mapped(skipping, frames)


def labels_if_faulty(
    store: Store, name: str, skip_checks: Sequence[Check] = ()
) -> EpisodeLabels | None:
    """Make labels that trust nothing and say why, if the episode's frames fail a check."""
    episode = store.read_episode(name)
    names, frames = episode.frame_names, sampled(with_skipped_checks(episode.frames, skip_checks))
    try:
        check_frames(frames, sampled(names), skippable=False)
    except InputError as error:
        return EpisodeLabels.untrusted((len(names), *frames[0].depth.shape), str(error))
    return None


def screen_old_labels(
    store: Store, progress: Progress = silent, skip_checks: Sequence[Check] = ()
) -> None:
    """Check each episode that was labelled before there were checks, once.

    One that fails gets a new label version that vouches for nothing. Its old ones stay.
    """
    names = store.labeled()
    for done, name in enumerate(names):
        with skipping_damage():
            if is_unchecked(store, name, old := store.labels_record(name)):
                progress("checking old episodes", done / len(names))
                if labels := check_old(store, name, old, skip_checks):
                    store.add_labels(name, labels, old.model, old.settings)
                    announce(name, labels.fault)


def is_unchecked(store: Store, name: str, labels: LabelsRecord) -> bool:
    """Tell whether the frames behind these labels have yet to pass the input checks."""
    return not labels.checked and not _pass_mark(store, name, labels).exists()


def check_old(
    store: Store, name: str, labels: LabelsRecord, skip_checks: Sequence[Check] = ()
) -> EpisodeLabels | None:
    """Call `labels_if_faulty` on an episode with old labels, and remember it if it passes."""
    if not (refused := labels_if_faulty(store, name, skip_checks)):
        with suppress(OSError):  # A store that cannot be written is checked each time.
            (mark := _pass_mark(store, name, labels)).parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return refused


def _pass_mark(store: Store, name: str, labels: LabelsRecord) -> Path:
    return store.work / "checked" / f"{name}@{labels.created!r}"


def announce(name: str, fault: str | None, say: Callable[[str], None] = _log.warning) -> None:
    """Tell the user, if an episode's labels have a fault."""
    if fault:
        say(f"Nothing in {name} is trusted: {fault}")
