"""Optical flow."""

from collections.abc import Callable

import cv2

from jostle.core.arrays import Array

Flow = Callable[[Array, Array], Array]
"""Any method with the signature of `optical_flow`."""


def optical_flow(source: Array, target: Array) -> Array:
    """(H, W, 2): where each pixel of the RGB `source` went, as x and y offsets. OpenCV's DIS."""
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (source, target))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return dis.calc(first, second, None)  # type: ignore[call-overload]
