"""Make an episode of a RealSense recording's still frames: see docs/formats.md."""

import os
import pickle
from pathlib import Path
from typing import IO

import numpy as np

from jostle.core.episode import Episode
from jostle.core.errors import InputError, blaming
from jostle.core.frame import Frame
from jostle.core.progress import Progress
from jostle.datasets.read.frames_folder import check_extent
from jostle.drivers.realsense.files import blamed, checked_link
from jostle.drivers.realsense.worker import Worker
from jostle.storage.screening import with_skipped_checks
from jostle.vision.checks.frames import check_frames, sampled
from jostle.vision.hands import choose_stills
from jostle.vision.stills import STILL_S

_TIMEOUT_S, _SLOW_DISK = 30, 50e6
"""Opening a file may read all of it, at so many bytes a second."""
_PLAUSIBLE_DEPTH_M = (0.05, 10.0)


class Recording:
    """A recording is read once. Its stills wait in `spool`, a temporary file, and not in memory."""

    held_out = self_labeled = False

    def __init__(self, path: Path, spool: IO[bytes], progress: Progress) -> None:
        self._spool = spool
        places: list[int] = []
        thumbnails, lengths = [], []
        with checked_link(path) as link, Worker("playback.stills", link) as worker, blamed(path):
            timeout = _TIMEOUT_S + path.stat().st_size / _SLOW_DISK
            while (still := worker.ask(timeout)) is not None:
                if isinstance(still, float):
                    progress(f"reading {path.name}", still)
                    continue
                _check(still.frame, len(places) + 1)
                places.append(spool.seek(0, os.SEEK_END))
                pickle.dump(still.frame, spool)
                thumbnails.append(still.thumbnail)
                lengths.append(still.count)
        if not places:
            raise InputError(f"{path}: its scene is never still for {STILL_S:g} s")
        self._places = [places[index] for index in choose_stills(thumbnails, lengths)]
        if not self._places:
            raise InputError(f"{path}: whenever it is still, it has no depth or a hand is in view")
        some = sampled(range(len(self._places)))
        # The camera wrote its own depth unit into the file.
        frames = with_skipped_checks([self._frame(index) for index in some], ["depth_scale"])
        with blaming(path):
            check_frames(frames, [f"{index:03d}" for index in some], skippable=False)

    def episode(self) -> Episode:
        frames = [self._frame(index) for index in range(len(self._places))]
        return Episode(tuple(frames), tuple(f"{index:03d}" for index in range(len(frames))))

    def truth(self) -> None:
        """A recording has no true labels."""

    def _frame(self, index: int) -> Frame:
        self._spool.seek(self._places[index])
        frame: Frame = pickle.load(self._spool)
        return frame


def _check(frame: Frame, count: int) -> None:
    check_extent(count, frame.depth.shape)
    nearest, farthest = _PLAUSIBLE_DEPTH_M
    readings = frame.depth[frame.depth > 0]
    if len(readings) and not nearest <= (typical := np.median(readings)) <= farthest:
        raise InputError(f"its depth unit puts the scene {typical:.3g} m away")
