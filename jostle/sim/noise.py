"""What a stereo or structured-light depth camera does to a perfect rendering."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array
from jostle.core.frame import Frame

SENSOR_FOCAL_PX = 600.0


@dataclass(frozen=True)
class SensorNoise:
    """The default is a good stereo camera's noise. Pixels are the sensor's, at 640x480."""

    baseline: float = 0.05
    """The two views are this many metres apart. The sign says on which side depth shadows fall."""
    disparity_sd_px: float = 0.06
    disparity_step_px: float = 1 / 32
    blotch_px: float = 6.0
    """Depth errors stay alike over this distance."""
    edge_wobble_px: float = 0.7
    misalignment_px: tuple[float, float] = (0.0, 0.0)
    """Colour is shifted this far from depth."""
    smoothing_px: float = 0.7
    edge_dropout: float = 0.35
    shadows: bool = True
    holes: float = 12.0
    """A frame has this many small dropouts on average."""
    hole_px: float = 1.6
    blind_below: float = 0.0
    """A surface loses more of its depth the further it is below this brightness, of 255."""
    range_m: float = np.inf
    """Nothing farther than this gives a reading."""
    color_sd: float = 2.0
    color_blur_px: float = 0.6

    @classmethod
    def random(cls, rng: Generator) -> Self:
        """Draw a Kinect, with coarse steps, wide shadows and ragged edges, or a stereo pair."""
        kinect = rng.random() < 0.5
        return cls(
            baseline=(0.075 if kinect else rng.uniform(0.04, 0.07)) * rng.choice((-1, 1)),
            disparity_sd_px=rng.uniform(0.1, 0.3 if kinect else 0.4) ** 2,
            disparity_step_px=1 / 8 if kinect else 1 / 32,
            blotch_px=float(np.exp(rng.uniform(0.7, 2 if kinect else 3))),
            edge_wobble_px=rng.uniform(0.5 * kinect, 1.2) ** 2,
            misalignment_px=_misalignment(rng, 0.2 + 0.5 * kinect),
            smoothing_px=rng.uniform(0, 1.5) ** 2,
            edge_dropout=rng.uniform(0, 0.9),
            shadows=bool(kinect or rng.random() < 0.75),
            holes=rng.uniform(0, 7) ** 2,
            hole_px=rng.uniform(1, 1.7) ** 2,
            range_m=rng.uniform(1.4, 4),
            color_sd=rng.uniform(0, 4),
            color_blur_px=rng.uniform(0.5, 1.8),
        )

    def apply(self, frame: Frame, rng: Generator, drift: Generator | None = None) -> Frame:
        """Return a noisy copy. The frame may be a crop, or smaller than the sensor's own image.

        Most of a sensor's error stays while its scene is still. For a further exposure, give `rng`
        in the state that the first had, and another generator as `drift`.
        """
        pixel = frame.calibration.fx / SENSOR_FOCAL_PX
        color = cv2.GaussianBlur(frame.color, (0, 0), self.color_blur_px * pixel)
        color = self.misaligned(color, pixel, cv2.INTER_LINEAR)
        grain = self.color_sd * rng.standard_normal(color.shape, np.float32)
        color = np.clip(color + grain + 0.5, 0, 255).astype(np.uint8)
        return replace(frame, color=color, depth=self.depth(frame, rng, drift))

    def misaligned(self, image: Array, pixel: float, interpolation: int) -> Array:
        """Move an image from the depth's view to the colour's. It is `pixel` times full size."""
        if not any(self.misalignment_px):
            return image
        shift = np.column_stack([np.eye(2), pixel * np.array(self.misalignment_px)])
        size = image.shape[1::-1]
        return cv2.warpAffine(image, shift, size, None, interpolation, cv2.BORDER_REPLICATE)

    def depth(self, frame: Frame, rng: Generator, drift: Generator | None = None) -> Array:
        """Return the noisy depth alone, as `apply` makes it."""
        camera, depth = frame.calibration, frame.depth
        pixel = camera.fx / SENSOR_FOCAL_PX
        height, width = depth.shape

        def field(size_px: float) -> Array:
            cell = max(size_px * pixel, 1.0)
            shape = (int(height / cell) + 2, int(width / cell) + 2)
            coarse = rng.standard_normal(shape, np.float32)
            if drift:
                coarse = 0.8 * coarse + 0.6 * drift.standard_normal(shape, np.float32)
            return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

        rows, columns = np.indices(depth.shape, np.float32)
        shift_x, shift_y = (pixel * (self.edge_wobble_px * field(5)) for _ in "xy")
        depth = cv2.remap(
            depth, columns + shift_x, rows + shift_y, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE
        )
        lost = (depth <= 0) | (depth > self.range_m)
        product = float(SENSOR_FOCAL_PX * abs(self.baseline))
        disparity: Array = product / np.where(lost, np.float32(20), depth)

        if self.shadows:
            # A pixel is hidden from the second view if one beyond it lands on or before it there.
            side = slice(None, None, -1 if self.baseline < 0 else 1)
            landing = columns - pixel * disparity[:, side]
            first = np.minimum.accumulate(landing[:, ::-1], axis=1)[:, ::-1]
            lost |= (landing > first + 0.5)[:, side]
        jump = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3)))
        lost |= (jump > 0.7 + 0.3 / pixel) & (field(3) < 4 * (self.edge_dropout - 0.5))

        if self.blind_below:
            darkness = 1 - cv2.blur(frame.color, (5, 5)).max(axis=2) / np.float32(self.blind_below)
            lost |= 0.5 + 0.5 * np.tanh(field(2 * self.blotch_px)) < darkness

        if self.smoothing_px * pixel > 0.3:
            disparity = cv2.bilateralFilter(disparity, 5, 1.5, self.smoothing_px * pixel)
        disparity += self.disparity_sd_px * (0.8 * field(self.blotch_px) + 0.6 * field(80))
        step = self.disparity_step_px
        depth = product / np.maximum(np.rint(disparity / step) * step, step)
        depth[lost] = 0
        for _ in range(rng.poisson(self.holes * depth.size / (640 * 480 * pixel**2))):
            centre = (int(rng.integers(width)), int(rng.integers(height)))
            axes = tuple(int(axis) for axis in pixel * rng.gamma(2, self.hole_px, 2))
            cv2.ellipse(depth, centre, axes, rng.uniform(0, 180), 0, 360, 0, -1)
        return camera.depth_from_units(camera.depth_to_units(depth))


D435 = SensorNoise(
    disparity_sd_px=0.12,
    disparity_step_px=0.05,
    blotch_px=9.0,
    edge_wobble_px=1.1,
    misalignment_px=(1.0, -1.0),
    blind_below=36.0,
    color_sd=3.0,
)
"""A RealSense D435 measures depth with a focal length of 385 px, which coarsens all of its errors,
and then aligns it to the colour."""


def _misalignment(rng: np.random.Generator, chance: float) -> tuple[float, float]:
    across, down = rng.normal(0, 1.8, 2) * (rng.random() < chance)
    return float(across), float(down)
