"""The exposure lock, on a sensor whose clock is its count of images."""

from collections import deque
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from jostle.core.errors import CameraError
from jostle.drivers.realsense.exposure import Exposure
from tests.drivers.plugged import OPTIONS, color_of

GREY = 255 * 0.2**0.45
_DROPPED = 7
"""By the feed, before the first image that it gives."""


class Sensor:
    def __init__(self, lag=10, **room):
        self.room, self.count = {"light": 4, "kelvin": 3400} | room, 0
        self._settings = {name: values[3] for name, values in OPTIONS.items()}
        self._past, self._rng = deque(maxlen=lag + 1), np.random.default_rng(0)

    def is_depth_sensor(self):
        return False

    def supports(self, option):
        return option.name in OPTIONS

    def get_option_range(self, option):
        names = "min", "max", "step", "default"
        return SimpleNamespace(**dict(zip(names, OPTIONS[option.name], strict=True)))

    def get_option(self, option):
        return self._settings[option.name]

    def set_option(self, option, value):
        low, high, step, _ = OPTIONS[option.name]
        assert low <= value <= high and (value - low) % step == 0
        self._settings[option.name] = value

    def images(self):
        """With a lamp's flicker."""
        first = self.count + _DROPPED
        while True:
            self.count += 1
            self._past.append(dict(self._settings))
            color = color_of(self.room, self._past[0]) * self._rng.normal(1, 0.005)
            if self.count > first:
                yield np.minimum(color, 255).astype(np.uint8)[None, None]

    def locked_color(self, fps=30):
        Exposure(self, self.images, fps, 0).lock()
        assert not self._settings["enable_auto_exposure"]
        assert not self._settings["enable_auto_white_balance"]
        return color_of(self.room, self._settings)


@pytest.mark.parametrize("lag", [0, 10, 16])
def test_it_reaches_the_automatic_picture_however_late_a_setting_shows(lag):
    for light, kelvin in product(np.geomspace(0.06, 200, 8), (2800, 4000, 6500)):
        sensor = Sensor(lag, light=light, kelvin=kelvin)
        assert sensor.locked_color() == pytest.approx(GREY, rel=0.1), sensor.room


def test_at_the_lowest_rate_it_leaves_time_to_start_within_the_cameras_deadline():
    for light in np.geomspace(0.06, 200, 15):
        (sensor := Sensor(light=light)).locked_color(fps=15)
        assert sensor.count / 15 < 15, light


@pytest.mark.parametrize(("wraps_at", "light"), [(299, 4), (290, 0.5), (148, 4), (100, 1)])
def test_an_exposure_that_wraps_round_is_avoided(wraps_at, light):
    assert Sensor(wraps_at=wraps_at, light=light).locked_color() == pytest.approx(GREY, rel=0.1)


@pytest.mark.parametrize(
    ("room", "cause"),
    [
        ({"stuck_on": ["enable_auto_exposure"]}, "does not change with its exposure"),
        ({"stuck_on": ["enable_auto_white_balance"]}, "does not change with its white balance"),
        ({"light": 0.01}, r"has 4\d% of the brightness"),
        ({"kelvin": 1800}, r"14\d% of the red over blue"),
    ],
)
def test_a_picture_that_cannot_be_had_is_an_error(room, cause):
    with pytest.raises(CameraError, match=cause):
        Sensor(**room).locked_color()


def test_a_room_that_is_a_little_too_dim_or_too_warm_gets_the_nearest_picture():
    assert Sensor(light=0.04, kelvin=2700).locked_color() == pytest.approx(GREY, rel=0.2)
