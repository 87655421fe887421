"""Optical flow."""

from collections.abc import Callable

import cv2

from jostle.core.arrays import Array

type Flow = Callable[[Array, Array], Array]
"""A flow method has the signature of `optical_flow`."""


def optical_flow(source: Array, target: Array) -> Array:
    """Find where each pixel of the RGB `source` went, as (H, W, 2) x and y offsets, by DIS."""
    first, second = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (source, target))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    # These take half the time of the preset's own.
    dis.setPatchStride(4)
    dis.setGradientDescentIterations(12)
    dis.setVariationalRefinementIterations(2)
    return dis.calc(first, second, None)  # type: ignore[call-overload]
