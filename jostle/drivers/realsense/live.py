"""Find a camera by its serial number, and stream from it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyrealsense2 as rs

from jostle.core.errors import CameraError
from jostle.drivers.realsense.feed import Feed
from jostle.drivers.realsense.images import FORMATS, KINDS, image_of, offered

_GONE_S, _BACK_S = 1.0, 6.0
"""After a reset, a camera is gone for the first of these times, and back within the second."""


def survey() -> Iterator[str]:
    """Yield a list of the cameras that are plugged in. This is a `Worker`'s job."""
    yield _listed(_plugged_in(rs.context()))


def find(serial: str, reset: bool) -> Any:
    context = rs.context()
    devices = _plugged_in(context)
    if reset and serial in devices:
        devices.pop(serial).hardware_reset()
        time.sleep(_GONE_S)
        deadline = time.monotonic() + _BACK_S
        while serial not in devices and time.monotonic() < deadline:
            time.sleep(0.2)
            with suppress(RuntimeError):  # It is listed before it answers.
                devices = _plugged_in(context)
    if serial not in devices:
        raise CameraError(f"no RealSense has the serial number {serial}; {_listed(devices)}")
    return devices[serial]


def _plugged_in(context: Any) -> dict[str, Any]:
    key = rs.camera_info.serial_number
    return {each.get_info(key): each for each in context.query_devices() if each.supports(key)}


def _listed(devices: dict[str, Any]) -> str:
    if not devices:
        return "none is plugged in (the SDK no longer finds an L515)"
    return f"plugged in: {', '.join(sorted(devices))}"


@contextmanager
def streaming(
    device: Any, size: tuple[int, int], fps: int, feed: Feed
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Stream into the feed, and yield the profile of each kind of image and the colour sensor."""
    chosen = {kind: _nearest(device, kind, *size, fps) for kind in KINDS}
    sensors = {sensor.name: sensor for sensor, _ in chosen.values()}  # A D405's one gives both.
    for name, sensor in sensors.items():
        sensor.open([profile for owner, profile in chosen.values() if owner.name == name])
        sensor.start(lambda frame: feed.put(frame.profile.stream_type().name, image_of(frame)))
    try:
        yield {kind: profile for kind, (_, profile) in chosen.items()}, chosen["color"][0]
    except GeneratorExit:  # Not after a failure, when `stop` may block.
        for sensor in sensors.values():
            sensor.stop()
            sensor.close()
        raise


def _nearest(device: Any, kind: str, width: int, height: int, fps: int) -> tuple[Any, Any]:
    def misfit(stream: tuple[Any, Any]) -> tuple[int, int]:
        profile = stream[1]
        size = abs(profile.width() - width) + abs(profile.height() - height)
        return size, FORMATS[kind].index(profile.format().name)

    usable = [each for each in offered(device, kind) if each[1].format().name in FORMATS[kind]]
    if not (timely := [each for each in usable if each[1].fps() == fps]):
        rates = ", ".join(map(str, sorted({profile.fps() for _, profile in usable}))) or "none"
        raise CameraError(
            f"the camera has no {kind} at {fps} fps (its rates: {rates}); is it on USB 3?"
        )
    return min(timely, key=misfit)
