"""The camera's process, from its connection to its end."""

import threading
import time
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

from jostle.core.arrays import Array
from jostle.core.errors import CameraError
from jostle.core.frame import Calibration, Frame
from jostle.drivers.realsense import live
from jostle.drivers.realsense.driver import RealSense
from jostle.drivers.realsense.exposure import Exposure
from jostle.drivers.realsense.feed import Feed
from jostle.drivers.realsense.optics import Optics
from jostle.drivers.realsense.playback import Playback
from jostle.vision.stills import temporal_median


def serve(settings: RealSense, pinhole: Calibration | None, reset: bool) -> Generator[Any, Any]:
    """Yield the camera's pinhole, and then answer for `_Session`'s methods, as a `Worker`'s job."""
    feed, exposure = Feed(), None
    with ExitStack() as stack:
        if settings.serial:
            device = live.find(settings.serial, reset)
            size = settings.width, settings.height
            profiles, sensor = stack.enter_context(live.streaming(device, size, settings.fps, feed))
            exposure = Exposure(sensor, feed.colors, settings.fps, settings.warm_up)
            exposure.lock()
        else:
            assert settings.recording is not None
            playback = Playback(settings.recording)
            profiles = playback.profiles
            threading.Thread(target=_replay, args=(playback, feed), daemon=True).start()
        unit = feed.fresh(depth=1)["depth"][0].unit
        optics = Optics(profiles["color"], profiles["depth"], unit, pinhole)
        session = _Session(feed, optics, exposure, settings.median_of)
        answer = optics.pinhole
        while True:
            method, *arguments = yield answer
            answer = getattr(session, method)(*arguments)


def _replay(playback: Playback, feed: Feed) -> None:
    """Feed the recording at its own rate, whether or not anyone listens, as a camera would."""
    try:
        while True:
            for color, depth in playback.pairs():
                feed.put("color", color)
                feed.put("depth", depth)
                time.sleep(1 / playback.fps)
    except Exception as error:
        feed.failure = CameraError(f"the recording cannot be played: {error}")


class _Session:
    def __init__(self, feed: Feed, optics: Optics, exposure: Exposure | None, count: int) -> None:
        self._feed, self._optics, self._exposure, self._count = feed, optics, exposure, count

    def capture(self) -> Frame:
        frame = self._frame()
        if self._exposure and not self._exposure.suits(frame.color):
            self._exposure.lock()
            return self._frame()
        return frame

    def exposures(self, count: int) -> list[Array]:
        return [self._optics.depth(each.pixels) for each in self._feed.fresh(depth=count)["depth"]]

    def _frame(self) -> Frame:
        images = self._feed.fresh(color=1, depth=self._count)
        now, units = time.time(), temporal_median([each.pixels for each in images["depth"]])
        return self._optics.frame(images["color"][0].pixels, units, now)
