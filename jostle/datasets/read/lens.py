"""Take a lens's distortion, as a `camera.json` states it, out of the images of a frames folder."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Calibration

_COUNTS = (4, 5, 8, 12, 14)
_OPENCV_MODELS = ("opencv", "plumb_bob", "rational_polynomial", "brown_conrady", "radtan")
_OTHER_SPELLINGS = re.compile(r"distort|coef|^dist$|^d$|^[kp][1-6]$")
_FORM = '"distortion" is a list of OpenCV\'s coefficients: k1, k2, p1, p2, k3 and so on'


def stated_distortion(camera: dict[str, Any]) -> tuple[float, ...]:
    """Read the coefficients of a `camera.json` with lower-case keys, or refuse their form."""
    bent = [key for key in camera if _OTHER_SPELLINGS.search(key) and any(_numbers(camera[key]))]
    if not bent:
        return ()
    if others := [key for key in bent if key != "distortion"]:
        raise InputError(f"{others[0]}: the key for a lens's {_FORM}")
    given = camera["distortion"]
    coefficients = tuple(_numbers(given))
    well_formed = isinstance(given, list) and len(coefficients) in _COUNTS
    if not well_formed or not np.isfinite(coefficients).all():
        raise InputError(_FORM)
    model = camera.get("distortion_model", camera.get("model", "opencv"))
    if re.sub(r"[ -]", "_", str(model).lower()).removeprefix("distortion.") not in _OPENCV_MODELS:
        raise InputError(
            f"the distortion model {model!r} is not OpenCV's; undistort the images, and remove "
            "the coefficients"
        )
    return coefficients


class Lens:
    """A lens maps between the files' pixels and a pinhole with the same intrinsics and size."""

    def __init__(
        self, camera: Calibration, distortion: tuple[float, ...], shape: tuple[int, ...]
    ) -> None:
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        self._distortion = np.array(distortion)
        self._arguments = matrix, self._distortion, np.eye(3), matrix, (shape[1], shape[0])

    def undistorted(self, image: Array) -> Array:
        """Undistort an image. Depth and ids are not interpolated, and are 0 outside the view."""
        if not len(self._distortion):
            return image
        if image.ndim == 3:
            return cv2.remap(image, *self._to_pinhole, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return cv2.remap(image, *self._to_pinhole, cv2.INTER_NEAREST)

    def distorted(self, labels: Array) -> Array:
        """Lay the pinhole's labels on the files' pixels."""
        if not len(self._distortion):
            return labels
        return cv2.remap(labels, *self._to_files, cv2.INTER_NEAREST)

    @cached_property
    def _to_pinhole(self) -> tuple[Array, Array]:
        return cv2.initUndistortRectifyMap(*self._arguments, cv2.CV_32FC1)

    @cached_property
    def _to_files(self) -> tuple[Array, Array]:
        return cv2.initInverseRectificationMap(*self._arguments, cv2.CV_32FC1)


def _numbers(value: object) -> Iterator[float]:
    """Yield all numbers in a JSON value, however it is nested."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _numbers(each)
    elif isinstance(value, str):
        yield from map(float, re.findall(r"-?\d*\.\d+(?:e[-+]?\d+)?", value))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield float(value)
