"""Lock a colour sensor's exposure and white balance, so that optical flow can trust its images.

The sensor does not tell what its automatic modes chose, and switching them off brings back the
last manual values (librealsense issues 1624, 2549 and 5035). So the manual values are searched for
that give the same picture. Only the picture tells whether a setting has taken effect.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyrealsense2 as rs

from jostle.core.arrays import Array
from jostle.core.errors import CameraError

_BRIGHTNESS, _WARMTH = range(2)
_ALIKE, _NEAR, _USABLE, _RELIT = 0.03, 0.08, 0.25, 0.4
"""These are logarithms of ratios. A search stops at the first, is repeated if it misses the second,
and fails if it misses the third."""
_PROBES = 5
_STEADY_IMAGES, _MAX_IMAGES = 3, 15
"""A new exposure takes five or six images to show (librealsense issue 11228), and at times more."""
_EXPOSURE_SHARES = 1, 0.5, 0.25
"""These shares of the longest are tried, as a D415's can wrap round (librealsense issue 14214)."""


def _metrics(color: Array) -> Array:
    """Return the picture's brightness, and its red over its blue, as logarithms."""
    means = color[::4, ::4].mean(axis=(0, 1)) + 1
    return np.log([means.mean(), means[0] / means[2]])


class Exposure:
    """`images` gives the sensor's RGB images one after another, from the time of its call."""

    def __init__(
        self, sensor: Any, images: Callable[[], Iterator[Array]], fps: int, warm_up: float
    ) -> None:
        self._sensor, self._images, self._warm_up = sensor, images, warm_up
        # In tenths of a millisecond, but microseconds where the depth sensor gives the colour.
        # A whole frame's time gives dark frames on some (librealsense issue 10492).
        self._longest = 0.9 * (1e6 if sensor.is_depth_sensor() else 1e4) / fps
        self._wanted = self._seen = np.zeros(2)
        """These are the metrics of the automatic picture, and of the latest."""

    def lock(self) -> None:
        """Lock the sensor near its automatic picture, or raise a `CameraError`."""
        sensor, option = self._sensor, rs.option
        if sensor.supports(option.auto_exposure_priority):
            sensor.set_option(option.auto_exposure_priority, 0)  # Or dim light lowers the rate.
        sensor.set_option(option.enable_auto_exposure, 1)
        sensor.set_option(option.enable_auto_white_balance, 1)
        time.sleep(self._warm_up)
        self._measure(until_changed=False)
        self._wanted = self._seen

        # White balance is first, since it changes the brightness too.
        sensor.set_option(option.enable_auto_white_balance, 0)
        kelvins = sensor.get_option_range(option.white_balance)
        self._match(option.white_balance, kelvins.min, kelvins.max, _WARMTH)

        sensor.set_option(option.enable_auto_exposure, 0)
        longest = min(sensor.get_option_range(option.exposure).max, self._longest)
        tried = {}
        for share in _EXPOSURE_SHARES:
            error = self._match_brightness(share * longest)
            options = option.exposure, option.gain
            tried[error] = [(each, sensor.get_option(each)) for each in options]
            if error < _NEAR:
                break
        for each, value in tried[min(tried)]:
            sensor.set_option(each, value)

        self._measure(until_changed=False)
        if np.abs(misses := self._seen - self._wanted).max() > _USABLE:
            brightness, warmth = np.exp(misses)
            raise CameraError(
                f"the camera's exposure cannot be locked: its picture has {brightness:.0%} of the "
                f"brightness and {warmth:.0%} of the red over blue that its automatic modes gave; "
                "light the table well and steadily"
            )

    def suits(self, color: Array) -> bool:
        """Return false once the room's light has changed by more than objects could explain."""
        return bool(abs(_metrics(color) - self._seen)[_BRIGHTNESS] < _RELIT)

    def _match_brightness(self, longest: float) -> float:
        """Search the exposure, then the gain for what is left, and return the error's size."""
        exposure, gain = rs.option.exposure, rs.option.gain
        times, gains = map(self._sensor.get_option_range, (exposure, gain))
        self._set(gain, gains.default)
        error = self._match(exposure, times.min, longest, _BRIGHTNESS)
        if abs(error) > _NEAR:
            end = gains.max if error < 0 else gains.min
            error = self._match(gain, gains.default, end, _BRIGHTNESS, must_obey=False)
        return abs(error)

    def _match(
        self, option: Any, start: float, end: float, metric: int, must_obey: bool = True
    ) -> float:
        """Set the value in this range whose picture is nearest, and return its signed error."""
        errors: dict[float, float] = {}

        def probe(value: float) -> float:
            value = self._set(option, value)
            self._measure(until_changed=True)
            errors[value] = float((self._seen - self._wanted)[metric])
            return value

        start, last = probe(start), (end := probe(end))
        # A picture that stays as the automatic mode made it shows that the mode is still on.
        if must_obey and abs(errors[start] - errors[end]) < _NEAR and abs(errors[end]) < _USABLE:
            raise CameraError(
                f"the camera's picture does not change with its {option.name.replace('_', ' ')}: "
                "is the room dark, or does another program use the camera?"
            )
        for _ in range(_PROBES):
            if errors[start] * errors[end] > 0 or min(map(abs, errors.values())) < _ALIKE:
                break
            # False position, kept from the ends, where a clipped picture would make it creep.
            share = np.clip(errors[start] / (errors[start] - errors[end]), 0.15, 0.85)
            last = probe((start + 1) ** (1 - share) * (end + 1) ** share - 1)
            if last in (start, end):
                break
            start, end = (last, end) if errors[last] * errors[start] > 0 else (start, last)
        if (best := min(errors, key=lambda value: abs(errors[value]))) != last:
            probe(best)
        return errors[best]

    def _measure(self, until_changed: bool) -> None:
        """Measure the picture once it has changed and is steady, or else after the longest wait."""
        recent = deque[Array](maxlen=_STEADY_IMAGES)
        for image in islice(self._images(), _MAX_IMAGES):
            recent.append(_metrics(image))
            is_steady = len(recent) == _STEADY_IMAGES and np.ptp(recent, axis=0).max() < _ALIKE
            has_changed = np.abs(np.array(recent) - self._seen).max(axis=1).min() > _ALIKE
            if until_changed and is_steady and has_changed:
                break
        self._seen = np.mean(recent, axis=0)

    def _set(self, option: Any, value: float) -> float:
        """Set the nearest value that the sensor allows, and return it."""
        allowed = self._sensor.get_option_range(option)
        step = allowed.step or 1
        value = allowed.min + step * round((value - allowed.min) / step)
        self._sensor.set_option(option, value := min(value, allowed.max))
        return value
