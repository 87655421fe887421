"""Make an episode of a RealSense recording's still frames, or of all: see docs/formats.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jostle.core.episode import Episode
from jostle.core.errors import InputError, blaming
from jostle.core.frame import Frame
from jostle.core.progress import Progress
from jostle.core.sequences import mapped
from jostle.datasets.read.frames_folder import check_extent
from jostle.datasets.read.spool import Spool
from jostle.drivers.realsense.files import blamed, checked_link
from jostle.drivers.realsense.worker import Worker
from jostle.storage.screening import with_skipped_checks
from jostle.vision.checks.frames import check_frames
from jostle.vision.hands import choose_stills
from jostle.vision.stills import STILL_S, Still

MAX_STILLS = 1000
"""The thumbnails of so many stills are compared in memory."""
_TIMEOUT_S, _SLOW_DISK = 30, 50e6
"""Opening a file may read all of it, at so many bytes a second."""
_PLAUSIBLE_DEPTH_M = (0.05, 10.0)
_AS_VIDEO = "--video takes every frame"


class Recording:
    """A recording is read once. Its frames wait in `spool`, and not in memory."""

    held_out = self_labeled = False

    def __init__(self, path: Path, spool: Spool, progress: Progress, video: bool = False) -> None:
        """A `video` keeps every frame. Otherwise one is made of each still scene."""
        with _playing(path, "video" if video else "stills", progress) as answers:
            places = _spool_video(answers, spool) if video else _spool_stills(answers, spool)
        self._frames = mapped(spool.read, places)
        self._names = tuple(f"{index:03d}" for index in range(len(places)))
        # The camera wrote its own depth unit into the file.
        frames = with_skipped_checks(self._frames, ["depth_scale"])
        with blaming(path):
            check_frames(frames, self._names, skippable=False)

    def episode(self) -> Episode:
        return Episode(self._frames, self._names)

    def true_ids(self) -> None:
        """A recording has no true labels."""


@contextmanager
def _playing(path: Path, job: str, progress: Progress) -> Iterator[Iterator[Any]]:
    """Run a job of `playback`, and give what it yields, but for the shares that it has read."""

    def answers(worker: Worker) -> Iterator[Any]:
        timeout = _TIMEOUT_S + path.stat().st_size / _SLOW_DISK
        while (answer := worker.ask(timeout)) is not None:
            if isinstance(answer, float):
                progress(f"reading {path.name}", answer)
            else:
                yield answer

    with checked_link(path) as link, Worker(f"playback.{job}", link) as worker, blamed(path):
        yield answers(worker)


def _spool_video(answers: Iterator[Any], spool: Spool) -> list[int]:
    """Keep every frame, and return their places in the spool."""
    expected, places = next(answers), list[int]()
    for frame in answers:
        check_extent(max(expected, len(places) + 1), frame.depth.shape)
        _check_distance(frame)
        places.append(spool.add(frame))
    if not places:
        raise InputError("its colour and depth are never within a frame of each other in time")
    return places


def _spool_stills(stills: Iterator[Still], spool: Spool) -> list[int]:
    """Return the places in the spool of the stills that have no hand, each scene once."""
    places, thumbnails, lengths = list[int](), [], []
    for still in stills:
        if len(places) == MAX_STILLS:
            raise InputError(f"it has over {MAX_STILLS:,} still stretches; split it")
        check_extent(1, still.frame.depth.shape)
        _check_distance(still.frame)
        places.append(spool.add(still.frame))
        thumbnails.append(still.thumbnail)
        lengths.append(still.count)
    if not places:
        raise InputError(f"its scene is never still for {STILL_S:g} s; {_AS_VIDEO}")
    if not (kept := choose_stills(thumbnails, lengths)):
        raise InputError(f"whenever it is still, it has no depth or a hand is in view; {_AS_VIDEO}")
    return [places[index] for index in kept]


def _check_distance(frame: Frame) -> None:
    nearest, farthest = _PLAUSIBLE_DEPTH_M
    readings = frame.depth[frame.depth > 0]
    if len(readings) and not nearest <= (typical := np.median(readings)) <= farthest:
        raise InputError(f"its depth unit puts the scene {typical:.3g} m away")
