"""Make a camera's frame of an exact rendering, with the faults of a randomly drawn RGB-D sensor."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, Frame
from jostle.sim.noise import SensorNoise
from jostle.sim.raytracing.render import Rendering
from jostle.sim.textures import smooth_noise

_FARTHEST_M = 8.0


def sensed(
    view: Rendering, camera: Calibration, rng: Generator, noise: Generator | None = None
) -> Frame:
    """The rendering's ids stay true of the colour image. Depth may be out of register with it.

    For another frame of the same sensor, give `rng` in the same state, and new `noise`.
    """
    noise = noise or rng
    frame = Frame(_photograph(view.radiance, rng, noise), _surfaces(view, rng, noise), camera)
    if rng.random() < 0.15:
        depth = _time_of_flight(frame, view, rng, noise)
    else:
        depth = _triangulated(frame, rng, noise)
    depth[_unreadable(view, rng, noise) | (depth > _FARTHEST_M)] = 0
    if rng.random() < 0.12:
        depth = _enlarged(depth, rng)
    if rng.random() < 0.55:
        shift = np.column_stack([np.eye(2), rng.normal(0, 1.5, 2)])
        size = depth.shape[::-1]
        depth = cv2.warpAffine(depth, shift, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
    if rng.random() < 0.3:  # The depth camera sees less than the colour camera.
        np.rot90(depth, rng.integers(4))[: rng.integers(5, 50)] = 0
    if rng.random() < 0.15:  # Some programs cut the depth off just beyond the objects.
        depth[depth > rng.uniform(1.1, 1.6) * view.depth.max(initial=0.3, where=view.ids > 0)] = 0
    if rng.random() < 0.015:  # Some programs crop the depth to the objects.
        depth[view.ids == 0] = 0
    return replace(frame, depth=camera.depth_from_units(camera.depth_to_units(depth)))


def _photograph(radiance: Array, rng: Generator, noise: Generator) -> Array:
    """Expose, vignette, blur, raise the contrast, sharpen, add grain and compress."""
    height, width, _ = radiance.shape
    typical = np.percentile(radiance[::8, ::8].max(axis=2), 75)
    exposure = rng.uniform(0.35, 0.95) / max(typical, 0.08) ** rng.uniform(0.55, 1)
    rows, columns = np.mgrid[-1:1:9j, -1:1:9j]
    uneven = rng.normal(1, 0.04, rows.shape) - rng.uniform(0, 0.5) ** 2 * (rows**2 + columns**2)
    gain = cv2.resize((exposure * uneven).astype(np.float32), (width, height))
    image: Array = cv2.multiply(radiance, cv2.merge([gain] * 3))
    image = cv2.GaussianBlur(image, (0, 0), 0.45 + rng.uniform(0, 1) ** 3)
    image = cv2.sqrt(cv2.max(image, (0, 0, 0, 0)))
    image = image + np.float32(rng.uniform(0, 1.5)) * (image * (1 - image)).clip(0) * (image - 0.5)
    if rng.random() < 0.35:
        amount = rng.uniform(0.3, 1.2)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1.3), -amount, 0)
    grain = noise.standard_normal((height // 2, width // 2, 3), np.float32)
    image = image + cv2.resize(grain * np.float32(rng.uniform(0, 0.13) ** 2), (width, height))
    color = (255 * image).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        _, jpeg = cv2.imencode(".jpg", color, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))))
        color = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return color


def _surfaces(view: Rendering, rng: Generator, noise: Generator) -> Array:
    """Give the depth that light comes back from. Glass mostly shows what is behind it."""
    blotches = smooth_noise(noise, view.depth.shape, rng.uniform(8, 30))
    depth = np.where(blotches < rng.uniform(0, 3), view.depth_behind, view.depth)
    if rng.random() < 0.3:  # Matching windows make near things wider than they are.
        window = np.ones((rng.choice((3, 3, 5)),) * 2)
        depth = cv2.erode(np.where(depth > 0, depth, np.float32(20)), window) * (depth > 0)
    return depth


def _triangulated(frame: Frame, rng: Generator, noise: Generator) -> Array:
    """Measure as a stereo pair or a structured-light camera does."""
    sensor = SensorNoise.random(rng)
    if sensor.disparity_step_px < 0.1 and rng.random() < 0.4:  # A wide lens has less to go by.
        sensor = replace(sensor, disparity_sd_px=rng.uniform(0.1, 0.25))
    nearest = float(np.percentile(frame.depth[::8, ::8], 60))
    return replace(sensor, range_m=max(sensor.range_m, 1.3 * nearest)).depth(frame, noise)


def _time_of_flight(frame: Frame, view: Rendering, rng: Generator, noise: Generator) -> Array:
    """Measure with fine noise, a bias that follows the colour, and flying pixels at the edges."""
    depth, shape = frame.depth, frame.depth.shape
    jump = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0.02 * depth
    bias = np.float32(rng.normal(0, 0.003) / 255) * frame.color[..., 0]
    measured = cv2.GaussianBlur(depth, (0, 0), rng.uniform(0.3, 1.3)) + bias
    measured += rng.uniform(0.0002, 0.002) * depth * smooth_noise(noise, shape, rng.uniform(1.5, 3))
    filtered = jump & (smooth_noise(noise, shape, 3) < rng.uniform(-1, 3))
    return measured * ~(filtered | (view.depth == 0))


def _unreadable(view: Rendering, rng: Generator, noise: Generator) -> Array:
    """Draw the holes on dark, shiny and clear things, on steep faces and in glare."""
    shape = view.depth.shape
    chance = view.dropout + (1 - view.facing / rng.uniform(0.02, 0.4)).clip(0)
    chance += np.minimum(view.glare, 1) * max(rng.uniform(-1, 0.8), 0)
    if rng.random() < 0.3:
        chance += (smooth_noise(noise, shape, 120) - 0.6).clip(0) * rng.uniform(0, 0.4)
    coarse, fine = smooth_noise(noise, shape, rng.uniform(8, 35)), smooth_noise(noise, shape, 4)
    speckle = rng.uniform(0.45, 1)
    field = speckle * fine + (1 - speckle**2) ** 0.5 * coarse
    return 0.5 + 0.5 * np.tanh(field) < chance


def _enlarged(depth: Array, rng: Generator) -> Array:
    """Shrink the depth, perhaps fill its holes, and enlarge it smoothly, as a phone does."""
    step = int(rng.integers(2, 6))
    small = np.ascontiguousarray(depth[step // 2 :: step, step // 2 :: step])
    for _ in range(rng.choice((0, 3, 12))):
        small = np.where(small > 0, small, cv2.dilate(small, np.ones((3, 3))))
    valid: Array = (small > 0).astype(np.float32)
    if rng.random() < 0.5:
        small, valid = (cv2.GaussianBlur(each, (3, 3), 0) for each in (small, valid))
    total, weight = (cv2.resize(each, depth.shape[::-1]) for each in (small, valid))
    return total / np.maximum(weight, 0.5) * (weight > 0.5)
