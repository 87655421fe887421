"""A camera whose frames get another calibration, and whose depth gets its true scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, Frame
from jostle.robot.devices import Camera


@dataclass(frozen=True)
class AdjustedCamera:
    camera: Camera
    calibration_of: Callable[[Frame], Calibration]
    depth_factor: float = 1.0

    def capture(self) -> Frame:
        frame = with_depth_scaled(self.camera.capture().cleaned(), self.depth_factor)
        return replace(frame, calibration=self.calibration_of(frame))

    def exposures(self, count: int) -> list[Array]:
        return [self.depth_factor * depth for depth in self.camera.exposures(count)]

    def reconnect(self) -> None:
        self.camera.reconnect()


def with_depth_scaled(frame: Frame, factor: float) -> Frame:
    """Scale the frame's depth, and its unit too, so that the sensor's readings are stored whole."""
    camera = replace(frame.calibration, depth_scale=factor * frame.calibration.depth_scale)
    return replace(frame, depth=factor * frame.depth, calibration=camera)
