"""Lock a colour sensor's exposure and white balance, so that optical flow can trust its images.

The sensor does not tell what its automatic modes chose, and switching them off brings back the
last manual values (librealsense issues 1624, 2549 and 5035). So the manual values are searched for
that give the same picture.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyrealsense2 as rs

from jostle.core.arrays import Array

_ALIKE, _RELIT = 0.03, 0.4
"""Logarithms of ratios."""
_PROBES = 7


def brightness(color: Array) -> float:
    return float(np.log(color[::4, ::4].mean() + 1))


def warmth(color: Array) -> float:
    red, _, blue = color[::4, ::4].mean(axis=(0, 1)) + 1
    return float(np.log(red / blue))


class Exposure:
    def __init__(self, sensor: Any, look: Callable[[], Array], fps: int, warm_up: float) -> None:
        self._sensor, self._look, self._warm_up = sensor, look, warm_up
        # In tenths of a millisecond, but microseconds where the depth sensor gives the colour.
        # A whole frame's time gives dark frames on some (librealsense issue 10492).
        self._longest = 0.9 * (1e6 if sensor.is_depth_sensor() else 1e4) / fps
        self._locked = 0.0

    def lock(self) -> None:
        sensor, option = self._sensor, rs.option
        if sensor.supports(option.auto_exposure_priority):
            sensor.set_option(option.auto_exposure_priority, 0)  # Or dim light lowers the rate.
        sensor.set_option(option.enable_auto_exposure, 1)
        sensor.set_option(option.enable_auto_white_balance, 1)
        time.sleep(self._warm_up)
        wanted = self._look()

        sensor.set_option(option.enable_auto_exposure, 0)
        times, gains = map(sensor.get_option_range, (option.exposure, option.gain))
        longest = min(times.max, self._longest)
        self._set(option.gain, gains.default)
        self._set(option.exposure, longest)
        if brightness(self._look()) < brightness(wanted):
            self._match(option.gain, gains.default, gains.max, brightness, wanted)
        else:
            self._match(option.exposure, times.min, longest, brightness, wanted)

        sensor.set_option(option.enable_auto_white_balance, 0)
        kelvins = sensor.get_option_range(option.white_balance)
        self._match(option.white_balance, kelvins.min, kelvins.max, warmth, wanted)
        self._locked = brightness(self._look())

    def suits(self, color: Array) -> bool:
        """False once the room's light has changed by more than objects could explain."""
        return abs(brightness(color) - self._locked) < _RELIT

    def _match(
        self, option: Any, low: float, high: float, measure: Callable[[Array], float], wanted: Array
    ) -> None:
        """Bisect, for a measure that rises with the option."""
        errors = {}
        for _ in range(_PROBES):
            self._set(option, value := np.sqrt(max(low, 1) * high))
            errors[value] = error = measure(self._look()) - measure(wanted)
            if abs(error) < _ALIKE:
                return
            low, high = (value, high) if error < 0 else (low, value)
        self._set(option, min(errors, key=lambda value: abs(errors[value])))

    def _set(self, option: Any, value: float) -> None:
        allowed = self._sensor.get_option_range(option)
        self._sensor.set_option(option, value - (value - allowed.min) % (allowed.step or 1))
