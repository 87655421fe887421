"""Read every frame of a recording, at the reader's own pace."""

from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from queue import Queue
from typing import Any

import pyrealsense2 as rs

from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.drivers.realsense.images import FORMATS, KINDS, Image, image_of, offered
from jostle.drivers.realsense.optics import Optics
from jostle.vision.stills import THUMBNAIL_PX, Still, Stretch, temporal_median

_APART_S = 0.5
_APART_FRAMES = 0.75
"""Two streams that are not synchronised lie up to half a frame apart, and their times jitter."""
_UNREAD = "Failed to read next frame"
_YEAR_2001 = 1e9
"""Times earlier than this count from when the camera was switched on."""


class Playback:
    def __init__(self, path: Path) -> None:
        self._complaints: list[str] = []
        # The SDK ends a damaged file as it does a whole one, and only its log says otherwise.
        rs.log_to_callback(rs.log_severity.error, lambda _, m: self._complaints.append(m.raw()))
        # A device for each stream: one shared would run ahead before the second stream starts.
        self._devices = {kind: rs.context().load_device(str(path)) for kind in KINDS}
        self.profiles = {kind: _stream(self._devices["depth"], kind)[1] for kind in KINDS}
        self.fps = max(self.profiles["depth"].fps(), 1)

    def pairs(self) -> Iterator[tuple[Image, Image]]:
        """Yield each depth image, after the colour image that is nearest to it in time."""
        colors, found, unit = self._images("color"), False, None
        color, following = next(colors, None), next(colors, None)
        for depth in self._images("depth"):
            while color and following and color.seconds + following.seconds <= 2 * depth.seconds:
                color, following = following, next(colors, None)
            if color and abs(color.seconds - depth.seconds) <= _APART_S:
                if found and depth.unit != unit:
                    raise InputError("its depth unit changes")
                found, unit = True, depth.unit
                yield color, depth
        for _ in colors:
            pass
        if not found:
            raise InputError("it never has colour and depth at the same time")

    def optics(self, unit: float) -> Optics:
        return Optics(self.profiles["color"], self.profiles["depth"], unit)

    def seconds(self) -> float:
        return float(self._devices["depth"].get_duration().total_seconds())

    def done(self) -> float:
        return min(self._devices["depth"].get_position() / (1e9 * self.seconds() + 1), 1.0)

    def _images(self, kind: str) -> Iterator[Image]:
        device, queue = self._devices[kind], Queue[Any](2)
        sensor, profile = _stream(device, kind)
        device.set_real_time(False)
        device.set_status_changed_callback(
            lambda status: queue.put(None) if status == rs.playback_status.stopped else None
        )
        sensor.open(profile)
        sensor.start(queue.put)
        while (frame := queue.get()) is not None:
            yield image_of(frame)
        for complaint in self._complaints:
            if complaint.startswith(_UNREAD):
                raise InputError(f"it is damaged: {complaint}")


def _stream(device: Any, kind: str) -> tuple[Any, Any]:
    streams = offered(device, kind)
    if not streams:
        raise InputError(f"it has no {kind} stream; record both color and depth")
    if len(streams) > 1:
        raise InputError(f"its {kind} stream changes in size, rate or format")
    if (layout := streams[0][1].format().name) not in FORMATS[kind]:
        raise InputError(f"its {kind} is {layout}; record it as {', '.join(FORMATS[kind])}")
    return streams[0]


def _time_of(image: Image) -> float | None:
    return image.seconds if image.seconds > _YEAR_2001 else None


def video(path: Path) -> Iterator[int | Frame | float]:
    """Yield how many frames to expect, then each with the share read, as a `Worker`'s job.

    No image is used twice, so the frames come at the rate of the slower stream. One whose partner
    was dropped is left out, since a moving arm would lie elsewhere in depth than in colour.
    """
    playback, optics = Playback(path), None
    fps = max(min(profile.fps() for profile in playback.profiles.values()), 1)
    yield int(playback.seconds() * fps)
    for color, pairs in groupby(playback.pairs(), key=lambda pair: pair[0]):
        _, depth = min(pairs, key=_seconds_apart)
        if _seconds_apart((color, depth)) <= _APART_FRAMES / fps:
            optics = optics or playback.optics(depth.unit)
            yield optics.frame(color.pixels, depth.pixels, _time_of(color))
        yield playback.done()


def _seconds_apart(pair: tuple[Image, Image]) -> float:
    return abs(pair[0].seconds - pair[1].seconds)


def stills(path: Path) -> Iterator[Still | float]:
    """Yield a frame of each still stretch, and now and then the share read, as a `Worker`'s job."""
    playback = Playback(path)
    pairs = playback.pairs()
    first = next(pairs)
    optics = playback.optics(first[1].unit)
    shrink = max(max(first[0].pixels.shape) // THUMBNAIL_PX, 1)

    def still(stretch: Stretch[tuple[Image, Image]]) -> Still:
        color = stretch.samples[len(stretch.samples) // 2][0]
        units = temporal_median([depth.pixels for _, depth in stretch.samples])
        time = _time_of(color)
        frame, thumbnail = (optics.frame(color.pixels, units, time, by) for by in (1, shrink))
        return Still(frame, thumbnail, stretch.count)

    def thumbnail(color: Image, depth: Image) -> Frame:
        return optics.frame(color.pixels, depth.pixels, depth.seconds, shrink)

    stretch = Stretch[tuple[Image, Image]](thumbnail(*first), playback.fps)
    for index, pair in enumerate(chain([first], pairs)):
        if not stretch.goes_on(seen := thumbnail(*pair)):
            if stretch.is_long:
                yield still(stretch)
            stretch = Stretch(seen, playback.fps)
        stretch.add(seen, pair)
        if index % 10 == 0:
            yield playback.done()
    if stretch.is_long or stretch.count == index + 1:
        yield still(stretch)
