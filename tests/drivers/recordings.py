"""RealSense recordings of made-up frames, written by the SDK's own recorder."""

from itertools import chain

import cv2
import numpy as np
import pyrealsense2 as rs

EPOCH = 1_700_000_000.0
_ENCODERS = {
    "rgb8": lambda rgb: rgb,
    "bgr8": lambda rgb: rgb[..., ::-1],
    "rgba8": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA),
    "bgra8": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA),
    "yuyv": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUYV),
    "uyvy": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_UYVY),
    "y8": lambda rgb: rgb[..., :1],
}


def intrinsics(camera, shape, model="brown_conrady", coeffs=(0,) * 5):
    result = rs.intrinsics()
    result.height, result.width = shape[:2]
    result.fx, result.fy, result.ppx, result.ppy = camera.fx, camera.fy, camera.cx, camera.cy
    result.model, result.coeffs = getattr(rs.distortion, model), list(coeffs)
    return result


class SoftwareCamera:
    """A device of the SDK's that gives the images that it is handed."""

    def __init__(self, color, depth, unit, fps=30, color_format="rgb8", T_color_depth=None):
        """`color` and `depth` are intrinsics."""
        self.device, self.unit, self._encode = rs.software_device(), unit, _ENCODERS[color_format]
        self.sensors, self.profiles, self._count = {}, {}, 0
        color_bytes = self._encode(np.zeros((2, 2, 3), np.uint8)).shape[2]
        streams = ("depth", depth, "z16", 2), ("color", color, color_format, color_bytes)
        for uid, (kind, lens, layout, size) in enumerate(streams):
            stream = rs.video_stream()
            stream.type, stream.fmt = getattr(rs.stream, kind), getattr(rs.format, layout)
            stream.width, stream.height, stream.intrinsics = lens.width, lens.height, lens
            stream.index, stream.uid, stream.fps, stream.bpp = 0, uid, fps, size
            self.sensors[kind] = self.device.add_sensor(kind)
            self.profiles[kind] = self.sensors[kind].add_video_stream(stream)
        self.sensors["depth"].add_read_only_option(rs.option.depth_units, unit)
        if (T := T_color_depth) is not None:
            extrinsics = rs.extrinsics()
            extrinsics.rotation, extrinsics.translation = list(T[:3, :3].T.ravel()), list(T[:3, 3])
            self.profiles["depth"].register_extrinsics_to(self.profiles["color"], extrinsics)

    def show(self, kind, image, seconds):
        """RGB, or depth in metres."""
        pixels = self._encode(image) if kind == "color" else np.rint(image / self.unit)
        pixels = np.ascontiguousarray(pixels, np.uint8 if kind == "color" else np.uint16)
        frame, self._count = rs.software_video_frame(), self._count + 1
        frame.pixels, frame.stride, frame.bpp = pixels, pixels.strides[0], pixels.strides[1]
        frame.timestamp, frame.domain = 1000 * seconds, rs.timestamp_domain.global_time
        frame.frame_number, frame.depth_units = self._count, self.unit
        frame.profile = self.profiles[kind].as_video_stream_profile()
        self.sensors[kind].on_video_frame(frame)


def write_recording(
    path, frames, fps=30, streams=("depth", "color"), color=None, depth=None, **device
):
    """Write a `.db3` of any iterable of `Frame`s, in the depth unit of their calibration.

    `color` and `depth` are intrinsics, for images that are not those of that calibration.
    """
    frames = iter(frames)
    first = next(frames)
    camera = SoftwareCamera(
        color or intrinsics(first.calibration, first.color.shape),
        depth or intrinsics(first.calibration, first.depth.shape),
        first.calibration.depth_scale,
        fps,
        **device,
    )
    recorder = rs.recorder(str(path), camera.device)
    sensors = [sensor for sensor in recorder.query_sensors() if sensor.name in streams]
    for sensor in sensors:
        sensor.open(sensor.get_stream_profiles()[0])
        sensor.start(lambda frame: None)
    for index, frame in enumerate(chain([first], frames)):
        for kind in streams:
            camera.show(kind, getattr(frame, kind), EPOCH + index / fps)
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    return path
