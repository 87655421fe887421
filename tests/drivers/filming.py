"""Make a video of still frames, in which a painted arm comes to each change and leaves again."""

from dataclasses import replace

import numpy as np

from jostle.sim.noise import SensorNoise

FLICKER = SensorNoise(shadows=False, smoothing_px=0, color_blur_px=0.1, color_sd=3)
"""For frames that have a sensor's persistent errors already."""


def with_arm(frame, entry, tip, lift=0.2):
    """From a pixel at the image's edge, `lift` metres above the scene, down to the pixel `tip`."""
    height, width = frame.depth.shape
    pixels = np.dstack(np.indices((height, width), np.float32)[::-1])
    terms = np.dstack([pixels, np.ones((height, width), np.float32)])
    depth, some = frame.depth[::8, ::8], terms[::8, ::8]
    plane = 1 / (terms @ np.linalg.lstsq(some[depth > 0], 1 / depth[depth > 0])[0])
    way = np.subtract(entry, tip, dtype=np.float32) + 1e-3
    along = np.maximum((pixels - tip) @ way / (way @ way), 0)
    across = np.linalg.norm(pixels - tip - along[..., None] * way, axis=-1)
    across /= width * (0.02 + 0.03 * np.minimum(along, 1))
    bulge = np.sqrt(np.maximum(1 - across**2, 0))
    arm = plane - 0.03 - lift * np.minimum(along, 1) - 0.015 * bulge
    shown = (across < 1) & ((arm < frame.depth) | (frame.depth == 0))
    skin = (0.6 + 0.4 * bulge[..., None]) * (215, 165, 135)
    return replace(
        frame,
        color=np.where(shown[..., None], skin, frame.color).astype(np.uint8),
        depth=np.where(shown, arm, frame.depth).astype(np.float32),
    )


def script(stills, tips, rng, hold, travel=4):
    """Pairs of a frame, and its index among the stills or None while the arm is in view.

    The arm pauses before and after each change, for as long as the stills are held.
    """
    height, width = stills[0].depth.shape
    for index, still in enumerate(stills):
        yield from [(still, index)] * hold
        if index == len(tips):
            return
        share = rng.uniform(0.1, 0.9)
        entries = (0, share * height), (width, share * height), (share * width, height)
        entry, lift = np.array(entries[rng.integers(3)]), rng.uniform(0.03, 0.25)
        start, end = np.array(tips[index])
        for part in np.linspace(0.2, 1, travel):
            reaching = with_arm(still, entry, entry + part * (start - entry), lift)
            yield reaching, None
        yield from [(reaching, None)] * hold
        for part in np.linspace(1, 0.2, travel):
            leaving = with_arm(stills[index + 1], entry, entry + part * (end - entry), lift)
            yield from [(leaving, None)] * (hold if part == 1 else 1)


def flickering(frame, rng, noise=FLICKER):
    """With fresh noise, and the rolling bands of a lamp on mains power."""
    rows = np.linspace(0, 20, len(frame.color))[:, None, None]
    light = rng.uniform(0.96, 1.04) + 0.04 * np.sin(rows + rng.uniform(0, 7))
    color = np.minimum(frame.color * light.astype(np.float32), 255).astype(np.uint8)
    return noise.apply(replace(frame, color=color), rng)
