"""The SDK's frames, copied out of its small pool."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyrealsense2 as rs

from jostle.core.arrays import Array

KINDS = ("color", "depth")
_TO_RGB = {
    "bgr8": cv2.COLOR_BGR2RGB,
    "rgba8": cv2.COLOR_RGBA2RGB,
    "bgra8": cv2.COLOR_BGRA2RGB,
    "yuyv": cv2.COLOR_YUV2RGB_YUYV,
    "uyvy": cv2.COLOR_YUV2RGB_UYVY,
}
FORMATS = {"color": ("rgb8", *_TO_RGB), "depth": ("z16",)}


@dataclass(frozen=True, eq=False)
class Image:
    pixels: Array
    """The pixels are uint8 RGB, or uint16 depth."""
    seconds: float
    """The time is by the host's clock if known, as the two sensors' own clocks need not agree."""
    unit: float
    """One unit of depth is this many metres."""


def image_of(frame: Any) -> Image:
    pixels, arrival = np.array(frame.get_data()), rs.frame_metadata_value.time_of_arrival
    known = frame.supports_frame_metadata(arrival)
    seconds = (frame.get_frame_metadata(arrival) if known else frame.timestamp) / 1000
    if frame.is_depth_frame():
        # The SDK's float32 would make a millimetre 0.00100000005 m.
        return Image(pixels, seconds, float(f"{frame.as_depth_frame().get_units():.6g}"))
    if (layout := frame.profile.format().name) != "rgb8":
        pixels = cv2.cvtColor(pixels.view(np.uint8).reshape(*pixels.shape[:2], -1), _TO_RGB[layout])
    return Image(pixels, seconds, 0)


def offered(device: Any, kind: str) -> list[tuple[Any, Any]]:
    """Return each sensor and video profile that gives this kind of image."""
    return [
        (sensor, profile.as_video_stream_profile())
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type().name == kind
    ]
