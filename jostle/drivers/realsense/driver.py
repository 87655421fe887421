"""The settings of a RealSense camera, and the `Camera` that talks to its process."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Self

from pydantic import Field, model_validator

from jostle.core.arrays import Array
from jostle.core.errors import CameraError, JostleError
from jostle.core.frame import Calibration, Frame
from jostle.core.settings import ExistingPath
from jostle.drivers.realsense.files import blamed, checked_link
from jostle.drivers.realsense.worker import Worker
from jostle.robot.devices import Camera
from jostle.robot.drivers import CameraDriver

_ANSWER_S = 120.0
"""This is the longest that `deadlines.camera` may be. That deadline ends a hang by reconnecting."""
_TRIES_BEFORE_RESET = 2
_FRAMES_OF_HEALTH = 4
"""The collector gives up on dark or repeated frames before it has taken this many."""


class RealSense(CameraDriver):
    type: str = "realsense"
    serial: str | None = Field(None, min_length=1, coerce_numbers_to_str=True)
    """The camera has this serial number. Give either this or `recording`."""
    recording: ExistingPath | None = None
    """This `.bag` or `.db3` file is played in a loop, in place of a camera."""
    width: int = Field(640, ge=160, le=1920)
    """Colour and depth each take the width on offer that is nearest to this many pixels."""
    height: int = Field(480, ge=120, le=1080)
    """Colour and depth each take the nearest height on offer. Frames have the size of colour."""
    fps: int = Field(30, ge=15, le=90)
    """The camera streams this many frames a second. Under 15, exposure would lock too slowly."""
    warm_up: float = Field(2.0, ge=0, le=5)
    """Automatic exposure and white balance get this many seconds to settle before they lock."""
    median_of: int = Field(5, ge=1, le=30)
    """A frame's depth is the median of this many depth images."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.serial and self.recording:
            raise ValueError("give the camera's serial or a recording, not both")
        if not self.serial and not self.recording:
            try:
                with Worker("live.survey") as worker:
                    found = worker.ask(_ANSWER_S)
            except JostleError as error:
                found = str(error)
            raise ValueError(f"serial must be the camera's serial number; {found}")
        return self

    @property
    def name(self) -> str:
        return self.serial or str(self.recording)

    @contextmanager
    def open(self) -> Iterator[Camera]:
        with ExitStack() as stack:
            # A missing SDK or a bad file is not worth the collector's retries.
            if self.recording:
                link = stack.enter_context(checked_link(self.recording))
                with Worker("playback.stills", link) as worker, blamed(self.recording):
                    worker.ask(_ANSWER_S)
                settings = self.model_copy(update={"recording": link})
            else:
                Worker("live.survey").close()
                settings = self
            yield stack.enter_context(closing(_Camera(settings)))


class _Camera:
    def __init__(self, settings: RealSense) -> None:
        self._settings, self._swap = settings, threading.Lock()
        self._worker: Worker | None = None
        self._ready: Worker | None = None
        """This worker connected last. A late call must not reach one that is still connecting."""
        self._pinhole: Calibration | None = None
        """A D455's intrinsics follow its temperature, so every connection gives the first's."""
        self._tries, self._frames, self._closed = 0, 0, False

    def capture(self) -> Frame:
        frame = self._ask("capture")
        self._frames += 1
        return frame

    def exposures(self, count: int) -> list[Array]:
        return self._ask("exposures", count)

    def reconnect(self) -> None:
        with self._swap:
            if self._closed:
                raise CameraError("the camera is closed")
            if self._worker:
                self._worker.close()
            if self._frames >= _FRAMES_OF_HEALTH:
                self._tries = 0
            self._frames = 0
            reset = self._tries >= _TRIES_BEFORE_RESET
            self._tries = 0 if reset else self._tries + 1
            self._worker = worker = Worker("session.serve", self._settings, self._pinhole, reset)
        self._pinhole, self._ready = worker.ask(_ANSWER_S), worker

    def close(self) -> None:
        with self._swap:
            self._closed = True
            if self._worker:
                self._worker.close()

    def _ask(self, *request: object) -> Any:
        if self._ready is None:
            self.reconnect()
        assert self._ready is not None
        return self._ready.ask(_ANSWER_S, request)
